/* Finds the ends of strings and containers, a byte at a time. */
#include "postgres.h"

#include "common/base/decimal.h"
#include "common/decode/json_text.h"

#define UNICODE_ESCAPE_BYTES 6

static const char *
after_string(const char *opening_quote)
{
	const char *at = opening_quote + 1;

	while (*at != '"')
		at += *at == '\\' ? 2 : 1;
	return at + 1;
}

Text
json_container(const char *start)
{
	const char *at = start;
	int depth = 0;

	do
	{
		depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');

		/* Like the parser, this lets a backslash hide a quote even in a malformed scalar. */
		if (*at == '\\' && (at[1] == '"' || at[1] == '\\'))
			at += 2;
		else
			at = *at == '"' ? after_string(at) : at + 1;
	} while (depth > 0);
	return (Text){start, (int) (at - start)};
}

const char *
json_next_value(const char *at)
{
	while (*at != '"' && *at != '}')
		at++;
	if (*at == '}')
		return NULL;
	for (at = after_string(at); *at == ':' || is_blank(*at); at++)
		;
	return at;
}

/* Whether an escape of a surrogate is here, whose second digit is one of these. */
static bool
is_surrogate(const char *at, const char *end, const char *second_digits)
{
	return end - at >= UNICODE_ESCAPE_BYTES && at[0] == '\\' && at[1] == 'u' &&
	       lower_case(at[2]) == 'd' && strchr(second_digits, lower_case(at[3])) != NULL;
}

Text
json_quote_surrogates(Scratch *scratch, Text inside)
{
	const char *end = inside.data + inside.length;
	char *quoted =
		scratch_alloc(scratch, (Size) inside.length + inside.length / UNICODE_ESCAPE_BYTES + 2);
	char *next = quoted;

	*next++ = '"';
	for (const char *at = inside.data; at < end;)
	{
		int length = *at == '\\' && at + 1 < end ? 2 : 1;

		if (is_surrogate(at, end, "89ab") && is_surrogate(at + UNICODE_ESCAPE_BYTES, end, "cdef"))
			length = UNICODE_ESCAPE_BYTES + 2;
		else if (is_surrogate(at, end, "89abcdef"))
		{
			*next++ = '\\';
			length = UNICODE_ESCAPE_BYTES;
		}
		memcpy(next, at, length);
		next += length;
		at += length;
	}
	*next++ = '"';
	return (Text){quoted, (int) (next - quoted)};
}
