/* Fills templates. This is the only place where text is escaped for HTML, URLs and metrics. */
#include <ctype.h>
#include <err.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "web/embedded.h"
#include "web/template.h"

typedef struct Output
{
	FILE *stream;
	const char *const *escapes; /* by byte; NULL for one that stands for itself */
} Output;

typedef struct Scope
{
	const json_t *value;
	const struct Scope *outer;
} Scope;

typedef struct Tag
{
	char kind; /* one of "#^/>", or 0 for a value */
	char name[32];
	char filter[8];
} Tag;

static const char *const html_escapes[256] = {
	['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;"};
static const char *const label_escapes[256] = {['\\'] = "\\\\", ['"'] = "\\\"", ['\n'] = "\\n"};

static const char *render(const Output *output, const char *text, const Scope *scope);

static void
write_escaped(const Output *output, const char *text)
{
	for (const unsigned char *byte = (const unsigned char *) text; *byte; byte++)
		if (output->escapes[*byte])
			fputs(output->escapes[*byte], output->stream);
		else
			putc(*byte, output->stream);
}

static void
write_percent_encoded(FILE *stream, const char *text)
{
	for (const unsigned char *byte = (const unsigned char *) text; *byte; byte++)
		fprintf(stream, isalnum(*byte) || strchr("-._~", *byte) ? "%c" : "%%%02X", *byte);
}

/* Groups the thousands, and drops trailing zeros from `most` decimals down to `least`. */
static void
write_grouped(FILE *stream, double number, int least, int most)
{
	char digits[320]; /* holds the largest double */
	int length = snprintf(digits, sizeof(digits), "%.*f", most, fabs(number));
	int whole = (int) strcspn(digits, ".");

	for (; most > least && digits[length - 1] == '0'; most--)
		length--;
	if (most == 0)
		length = whole;
	if (number < 0)
		fputs("−", stream);
	for (int i = 0; i < length; i++)
	{
		if (i > 0 && i < whole && (whole - i) % 3 == 0)
			putc(',', stream);
		putc(digits[i], stream);
	}
}

static void
write_value(const Output *output, const json_t *value, const char *filter)
{
	double number = json_number_value(value);

	if (json_is_string(value) && strcmp(filter, "url") == 0)
		write_percent_encoded(output->stream, json_string_value(value));
	else if (json_is_string(value))
		write_escaped(output, json_string_value(value));
	else if (!json_is_number(value))
		return;
	else if (strcmp(filter, "number") == 0)
		write_grouped(output->stream, number, 0, 6);
	else if (strcmp(filter, "score") == 0)
		write_grouped(output->stream, number, 2, fabs(number) < 1 ? 6 : 2);
	else
		fprintf(output->stream, "%.15g", number);
}

static const json_t *
look_up(const Scope *scope, const char *name)
{
	for (; scope; scope = scope->outer)
	{
		const json_t *value = name[0] == '.' ? scope->value : json_object_get(scope->value, name);

		if (value)
			return value;
	}
	return NULL;
}

static size_t
repetitions(const json_t *value)
{
	if (json_is_array(value))
		return json_array_size(value);
	if (json_is_string(value))
		return json_string_length(value) > 0;
	return value && !json_is_null(value) && !json_is_false(value);
}

/* Reads the tag that starts at `text`, and returns what follows it. */
static const char *
read_tag(const char *text, Tag *tag)
{
	const char *end = strstr(text, "}}") + 2;

	*tag = (Tag){0};
	text += 2;
	if (strchr("#^/>", *text))
		tag->kind = *text++;
	text += snprintf(tag->name, sizeof(tag->name), "%.*s", (int) strcspn(text, "|}"), text);
	if (*text++ == '|')
		snprintf(tag->filter, sizeof(tag->filter), "%.*s", (int) strcspn(text, "}"), text);
	return tag->kind && *end == '\n' ? end + 1 : end;
}

static const char *
render_section(const Output *output, const char *body, const Tag *tag, const Scope *scope)
{
	const json_t *value = look_up(scope, tag->name);
	size_t count = repetitions(value);

	if (tag->kind == '^' || count == 0)
		return render(output, body, tag->kind == '^' && count == 0 ? scope : NULL);

	const char *end = NULL;

	for (size_t i = 0; i < count; i++)
		end = render(output, body,
		             &(Scope){json_is_array(value) ? json_array_get(value, i) : value, scope});
	return end;
}

/* Renders to the end of the section, and returns what follows. With no scope it only skips. */
static const char *
render(const Output *output, const char *text, const Scope *scope)
{
	for (;;)
	{
		const char *opening = strstr(text, "{{");
		size_t length = opening ? (size_t) (opening - text) : strlen(text);
		Tag tag;

		if (scope)
			fwrite(text, 1, length, output->stream);
		if (!opening)
			return text + length;

		text = read_tag(opening, &tag);
		if (tag.kind == '/')
			return text;
		if (tag.kind == '>')
			render(output, embedded_file(tag.name)->text, scope);
		else if (tag.kind)
			text = render_section(output, text, &tag, scope);
		else
			write_value(output, look_up(scope, tag.name), tag.filter);
	}
}

char *
template_render(const char *file, const json_t *data)
{
	char *text;
	size_t size;
	Output output = {open_memstream(&text, &size),
	                 strstr(file, ".html") ? html_escapes : label_escapes};

	if (!output.stream)
		err(EXIT_FAILURE, "could not render \"%s\"", file);
	render(&output, embedded_file(file)->text, &(Scope){data, NULL});
	fclose(output.stream);
	return text;
}
