/* Reads, spells and matches audiences. */
#include "postgres.h"

#include "lib/qunique.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "common/scoring/audience.h"

#define QUOTED_BYTES 80

/* Returns the start of some UTF-8, in the database's encoding, for a message. */
static char *
quoted(Text utf8)
{
	utf8.length = pg_encoding_mbcliplen(PG_UTF8, utf8.data, utf8.length, QUOTED_BYTES);
	return TextDatumGetCString(text_to_datum(utf8));
}

static void __attribute__((noreturn)) refuse(Text written, const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("invalid audience \"%s\": %s", quoted(written), problem),
	        errhint("An audience is written like country=KR,age=20-24|25-29. ranking.audience "
	                "writes one from any values."));
}

static const Attribute *
find_attribute(const Board *board, Text name)
{
	for (int i = 0; i < board->attribute_count; i++)
		if (text_equal(text_of(board->attributes[i].name), name))
			return &board->attributes[i];
	return NULL;
}

const Attribute *
attribute_named(const Board *board, Text name)
{
	const Attribute *attribute = find_attribute(board, name);

	if (attribute != NULL)
		return attribute;
	ereport(
		ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		errmsg("board \"%s\" has no attribute \"%s\"", board->name, quoted(name)),
		errhint("ranking.attributes lists the attributes, and ranking.add_attribute adds one."));
}

static int
hex_digit(char c)
{
	c = lower_case(c);
	return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static Text
decode_value(Text written, Text spelled)
{
	const char *end = spelled.data + spelled.length;
	char *bytes = palloc(spelled.length);
	int length = 0;

	for (const char *at = spelled.data; at < end; at++)
	{
		if (*at == '=')
			refuse(written, "an equals sign in a value must be written as %3D");
		if (*at != '%')
			bytes[length++] = *at;
		else if (end - at > 2 && hex_digit(at[1]) >= 0 && hex_digit(at[2]) >= 0)
		{
			bytes[length++] = (char) (hex_digit(at[1]) * 16 + hex_digit(at[2]));
			at += 2;
		}
		else
			refuse(written, "a percent sign in a value must be written as %25");
	}
	if (length == 0 || length > MAX_ATTRIBUTE_BYTES)
		refuse(written, "a value must have 1 to " CppAsString2(MAX_ATTRIBUTE_BYTES) " bytes");
	if (!text_is_name((Text){bytes, length}))
		refuse(written, "a value is not valid UTF-8");
	return (Text){bytes, length};
}

static int
compare_values(const void *a, const void *b)
{
	return text_compare(*(const Text *) a, *(const Text *) b);
}

static int
compare_keys(const void *a, const void *b)
{
	return strcmp(((const AudienceKey *) a)->attribute.name,
	              ((const AudienceKey *) b)->attribute.name);
}

static AudienceKey
parse_key(const Board *board, Text written, Text rest)
{
	Text name = text_take_piece(&rest, '=');

	if (rest.data == NULL)
		refuse(written, "each attribute needs an equals sign and a value");

	/* Every value but the last takes at least two bytes. */
	AudienceKey key = {*attribute_named(board, name), 0,
	                   palloc((rest.length / 2 + 1) * sizeof(Text))};

	while (rest.data != NULL)
	{
		Text value = decode_value(written, text_take_piece(&rest, '|'));

		key.values[key.value_count++] = value;
	}
	qsort(key.values, key.value_count, sizeof(Text), compare_values);
	key.value_count = (int) qunique(key.values, key.value_count, sizeof(Text), compare_values);
	return key;
}

void
audience_append_value(StringInfo name, Text value)
{
	for (int i = 0; i < value.length; i++)
	{
		uint8 c = value.data[i];

		if (c < ' ' || c == 0x7F || strchr("%,:=|{}", c) != NULL)
			appendStringInfo(name, "%%%02X", c);
		else
			appendStringInfoCharMacro(name, (char) c);
	}
}

static const Audience *
put_in_order(Audience *audience)
{
	StringInfoData name;

	qsort(audience->keys, audience->key_count, sizeof(AudienceKey), compare_keys);
	initStringInfo(&name);
	for (int i = 0; i < audience->key_count; i++)
	{
		const AudienceKey *key = &audience->keys[i];

		if (i > 0)
			appendStringInfoChar(&name, ',');
		appendStringInfoString(&name, key->attribute.name);
		for (int k = 0; k < key->value_count; k++)
		{
			appendStringInfoChar(&name, k == 0 ? '=' : '|');
			audience_append_value(&name, key->values[k]);
		}
	}
	audience->name = name.data;
	return audience;
}

/* Returns the position of the attribute's key, or key_count if it has none. */
static int
find_key(const Audience *audience, int attribute_id)
{
	int i = 0;

	while (i < audience->key_count && audience->keys[i].attribute.id != attribute_id)
		i++;
	return i;
}

const Audience *
audience_parse(const Board *board, Text written)
{
	Audience *audience = palloc0(sizeof(Audience));

	if (written.length > MAX_AUDIENCE_BYTES)
		refuse(written, "it is longer than " CppAsString2(MAX_AUDIENCE_BYTES) " bytes");
	for (Text rest = written; rest.data != NULL;)
	{
		AudienceKey key = parse_key(board, written, text_take_piece(&rest, ','));

		if (find_key(audience, key.attribute.id) < audience->key_count)
			refuse(written, psprintf("it names attribute \"%s\" twice", key.attribute.name));
		audience->keys[audience->key_count++] = key;
	}
	return put_in_order(audience);
}

const char *
name_before_audience(const char *name)
{
	const char *separator = strchr(name, AUDIENCE_SEPARATOR);

	return separator ? pnstrdup(name, separator - name) : name;
}

const Audience *
audience_in_name(const Board *board, const char *name)
{
	const char *separator = strchr(name, AUDIENCE_SEPARATOR);

	return separator ? audience_parse(board, text_from_datum(CStringGetTextDatum(separator + 1)))
	                 : NULL;
}

static bool
key_has_value(const AudienceKey *key, Text value)
{
	return value.data != NULL &&
	       bsearch(&value, key->values, key->value_count, sizeof(Text), compare_values) != NULL;
}

static AudienceKey
intersect_keys(const AudienceKey *a, const AudienceKey *b)
{
	AudienceKey both = {a->attribute, 0, palloc(a->value_count * sizeof(Text))};

	for (int i = 0; i < a->value_count; i++)
		if (key_has_value(b, a->values[i]))
			both.values[both.value_count++] = a->values[i];
	return both;
}

const Audience *
audience_intersect(const Audience *a, const Audience *b)
{
	if (a == NULL || b == NULL)
		return a != NULL ? a : b;

	Audience *both = memcpy(palloc(sizeof(Audience)), a, sizeof(Audience));

	for (int i = 0; i < b->key_count; i++)
	{
		int position = find_key(both, b->keys[i].attribute.id);

		if (position < both->key_count)
			both->keys[position] = intersect_keys(&both->keys[position], &b->keys[i]);
		else
			both->keys[both->key_count++] = b->keys[i];
	}
	return put_in_order(both);
}

bool
audience_matches(const Audience *audience, Text combination)
{
	for (int i = 0; i < audience->key_count; i++)
	{
		const AudienceKey *key = &audience->keys[i];

		if (!key_has_value(key, combination_value(combination, key->attribute.id)))
			return false;
	}
	return true;
}

const AudienceKind *
audience_kind_named(const Board *board, const char *name)
{
	AudienceKind *kind = palloc0(sizeof(AudienceKind));

	kind->name = name;
	for (Text rest = text_of(name); rest.data != NULL;)
	{
		const Attribute *attribute = find_attribute(board, text_take_piece(&rest, ','));

		if (attribute == NULL || kind->count == MAX_ATTRIBUTES)
			return NULL;
		kind->attributes[kind->count++] = *attribute;
	}
	return kind;
}

bool
audience_is_of_kind(const Audience *audience, const AudienceKind *kind)
{
	bool same = audience->key_count == kind->count;

	for (int i = 0; same && i < kind->count; i++)
		same = audience->keys[i].attribute.id == kind->attributes[i].id &&
		       audience->keys[i].value_count == 1;
	return same;
}
