/*
 * A recursive parser of JSON. PostgreSQL's own would refuse a whole message for one NaN, \u0000 or
 * half a surrogate pair, and before version 16 it can refuse only by raising an ERROR.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "common/decode/encoding.h"
#include "common/decode/payload.h"
#include "common/transform/jsonb_reader.h"

/* The limits of numeric. */
#define MAX_WHOLE_DIGITS 131072
#define MAX_FRACTION_DIGITS 16383

#define INT64_DIGITS 18

/* Room for this many members or elements is made at first, and then doubled. */
#define FIRST_ROOM 8

/* Two bytes of JSON can take hundreds as an array, so all that room is limited. */
#define MAX_ROOM_BYTES ((Size) 128 * 1024 * 1024)

typedef struct Reader
{
	const char *next;
	const char *end;
	Size room_bytes; /* made so far */
} Reader;

/* Returns NUL at the end. */
static inline char
peek(const Reader *reader)
{
	return reader->next < reader->end ? *reader->next : '\0';
}

static inline bool
take(Reader *reader, char wanted)
{
	bool found = peek(reader) == wanted;

	reader->next += found;
	return found;
}

static inline void
skip_spaces(Reader *reader)
{
	for (char c; (c = peek(reader)) == ' ' || c == '\n' || c == '\r' || c == '\t';)
		reader->next++;
}

static inline bool
take_after_spaces(Reader *reader, char wanted)
{
	skip_spaces(reader);
	return take(reader, wanted);
}

static bool
take_word(Reader *reader, const char *word, int (*compare)(const char *, const char *, size_t))
{
	size_t length = strlen(word);
	bool found =
		(size_t) (reader->end - reader->next) >= length && compare(reader->next, word, length) == 0;

	reader->next += found ? length : 0;
	return found;
}

/* Returns how many digits there are. Their value is right only if there are up to INT64_DIGITS. */
static inline int
take_digits(Reader *reader, uint64 *value)
{
	const char *start = reader->next;

	for (*value = 0; peek(reader) >= '0' && peek(reader) <= '9'; reader->next++)
		*value = *value * 10 + (*reader->next - '0');
	return (int) (reader->next - start);
}

/* An exponent that is far out of range is given as a smaller one that is still out of range. */
static bool
take_exponent(Reader *reader, int64 *exponent)
{
	bool negative = !take(reader, '+') && take(reader, '-');
	uint64 value;
	int digits = take_digits(reader, &value);

	*exponent = digits > INT64_DIGITS ? PG_INT32_MAX : (int64) value;
	*exponent = negative ? -*exponent : *exponent;
	return digits > 0;
}

/* Python, JavaScript libraries and C each have their spelling of these. */
static bool
take_non_number(Reader *reader)
{
	return take_word(reader, "nan", pg_strncasecmp) ||
	       take_word(reader, "infinity", pg_strncasecmp) ||
	       take_word(reader, "inf", pg_strncasecmp);
}

static Numeric
numeric_of(const char *start, const char *end)
{
	return DatumGetNumeric(DirectFunctionCall3(numeric_in,
	                                           CStringGetDatum(pnstrdup(start, end - start)),
	                                           ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

static bool
read_number(Reader *reader, JsonbValue *value)
{
	const char *start = reader->next;
	bool negative = take(reader, '-');
	uint64 whole, fraction;
	int whole_digits = take_digits(reader, &whole);
	int fraction_digits = 0;
	int64 exponent = 0;

	value->type = jbvNull;
	if (whole_digits == 0)
		return take_non_number(reader);
	if ((whole_digits > 1 && start[negative] == '0') ||
	    (take(reader, '.') && (fraction_digits = take_digits(reader, &fraction)) == 0) ||
	    ((take(reader, 'e') || take(reader, 'E')) && !take_exponent(reader, &exponent)))
		return false;
	if (whole_digits + exponent > MAX_WHOLE_DIGITS ||
	    fraction_digits - exponent > MAX_FRACTION_DIGITS)
		return true;

	value->type = jbvNumeric;
	value->val.numeric = fraction_digits == 0 && exponent == 0 && whole_digits <= INT64_DIGITS
	                         ? int64_to_numeric(negative ? -(int64) whole : (int64) whole)
	                         : numeric_of(start, reader->next);
	return true;
}

/* Reads the four digits after \u. */
static bool
take_code(Reader *reader, pg_wchar *code)
{
	char digits[5] = "";

	if (reader->end - reader->next < 4)
		return false;
	memcpy(digits, reader->next, 4);
	reader->next += 4;
	*code = (pg_wchar) strtoul(digits, NULL, 16);
	return strspn(digits, "0123456789abcdefABCDEF") == 4;
}

/* Half a surrogate pair is given as it is, which makes invalid UTF-8. */
static bool
take_escape(Reader *reader, pg_wchar *code)
{
	static const char written[] = "\"\\/bfnrt";
	static const char meant[] = "\"\\/\b\f\n\r\t";

	if (!take(reader, 'u'))
	{
		const char *found = memchr(written, *reader->next++, sizeof(written) - 1);

		*code = found != NULL ? meant[found - written] : 0;
		return found != NULL;
	}
	if (!take_code(reader, code))
		return false;

	Reader ahead = *reader;
	pg_wchar second;

	if (is_utf16_surrogate_first(*code) && take(&ahead, '\\') && take(&ahead, 'u') &&
	    take_code(&ahead, &second) && is_utf16_surrogate_second(second))
	{
		*code = surrogate_pair_to_codepoint(*code, second);
		*reader = ahead;
	}
	return true;
}

/* Takes what lies between the quotes of a string that has escapes or is not ASCII. */
static bool
convert_string(Text written, JsonbValue *value)
{
	Reader reader = {written.data, written.data + written.length};
	char *utf8 = palloc(written.length + 1);
	int length = 0;

	for (pg_wchar code; reader.next < reader.end;)
		if (!take(&reader, '\\'))
			utf8[length++] = *reader.next++;
		else if (take_escape(&reader, &code))
			length += pg_utf_mblen(unicode_to_utf8(code, (unsigned char *) utf8 + length));
		else
			return false;

	char *converted = palloc(READABLE_SIZE(length));

	*value = encoding_convert((Text){utf8, length}, converted)
	             ? (JsonbValue){jbvString, .val.string = {(int) strlen(converted), converted}}
	             : (JsonbValue){jbvNull};
	return true;
}

/* The opening quote has been taken. */
static inline bool
read_string(Reader *reader, JsonbValue *value)
{
	const char *start = reader->next;
	const char *at = start;
	bool is_plain = true;

	for (; at < reader->end && *at != '"'; at++)
		if (unlikely((signed char) *at < ' ' || *at == '\\'))
		{
			is_plain = false;
			at += *at == '\\' && at + 1 < reader->end;
		}
	if (at == reader->end)
		return false;
	reader->next = at + 1;
	*value = (JsonbValue){jbvString, .val.string = {(int) (at - start), (char *) start}};
	return is_plain || convert_string((Text){start, (int) (at - start)}, value);
}

static bool read_value(Reader *reader, JsonbValue *value);

/* Returns an array that has room for one more after count. */
static inline void *
make_room(Reader *reader, void *array, int count, Size element_size)
{
	if (count != 0 && (count < FIRST_ROOM || (count & (count - 1)) != 0))
		return array;

	Size added = Max(count, FIRST_ROOM) * element_size;

	if ((reader->room_bytes += added) > MAX_ROOM_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("the message has too many elements, and is past the limit of 128 MiB to "
		               "parse"));
	return count == 0 ? palloc(added) : repalloc(array, 2 * added);
}

static bool
read_array(Reader *reader, JsonbValue *array)
{
	*array = (JsonbValue){jbvArray};
	if (take_after_spaces(reader, ']'))
		return true;
	do
	{
		int count = array->val.array.nElems++;

		array->val.array.elems =
			make_room(reader, array->val.array.elems, count, sizeof(JsonbValue));
		if (!read_value(reader, &array->val.array.elems[count]))
			return false;
	} while (take_after_spaces(reader, ','));
	return take(reader, ']');
}

/* jsonb keeps names in order of length, and then of bytes. */
static inline int
compare_names(const JsonbPair *a, const JsonbPair *b)
{
	int length = a->key.val.string.len;

	return length != b->key.val.string.len
	           ? length - b->key.val.string.len
	           : memcmp(a->key.val.string.val, b->key.val.string.val, length);
}

static inline int
compare_members(const JsonbPair *a, const JsonbPair *b)
{
	int order = compare_names(a, b);

	return order != 0 ? order : (int) a->order - (int) b->order;
}

#define ST_SORT sort_members
#define ST_ELEMENT_TYPE JsonbPair
#define ST_COMPARE(a, b) compare_members(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Of members with the same name, the last stays, as in a cast to jsonb. */
static JsonbValue
object_of(JsonbPair *members, int count)
{
	int kept = 0;

	sort_members(members, count);
	for (int i = 0; i < count; i++)
		if (i + 1 == count || compare_names(&members[i], &members[i + 1]) != 0)
			members[kept++] = members[i];
	return (JsonbValue){jbvObject, .val.object = {kept, members}};
}

static bool
read_object(Reader *reader, JsonbValue *object)
{
	JsonbPair *members = NULL;
	int count = 0;

	*object = (JsonbValue){jbvObject};
	if (take_after_spaces(reader, '}'))
		return true;
	do
	{
		members = make_room(reader, members, count, sizeof(JsonbPair));

		JsonbPair *member = &members[count];

		if (!take_after_spaces(reader, '"') || !read_string(reader, &member->key) ||
		    !take_after_spaces(reader, ':') || !read_value(reader, &member->value))
			return false;
		member->order = count;
		count += member->key.type == jbvString;
	} while (take_after_spaces(reader, ','));
	*object = object_of(members, count);
	return take(reader, '}');
}

static bool
read_value(Reader *reader, JsonbValue *value)
{
	CHECK_FOR_INTERRUPTS();
	if (take_after_spaces(reader, '"'))
		return read_string(reader, value);

	char first = peek(reader);

	if (take(reader, '{') || take(reader, '['))
	{
		check_stack_depth();
		return first == '{' ? read_object(reader, value) : read_array(reader, value);
	}
	if (first == 't' || first == 'f')
	{
		*value = (JsonbValue){jbvBool, .val.boolean = first == 't'};
		return take_word(reader, first == 't' ? "true" : "false", strncmp);
	}
	value->type = jbvNull;
	return (first == 'n' && take_word(reader, "null", strncmp)) || read_number(reader, value);
}

/* Two values need a space between them unless the first is an object or an array. */
List *
jsonb_read_all(Text json)
{
	Reader reader = {json.data, json.data + json.length};
	List *values = NIL;

	while (reader.next < reader.end)
	{
		JsonbValue value;

		take_word(&reader, BYTE_ORDER_MARK, strncmp);
		if (!read_value(&reader, &value))
			return NIL;

		const char *value_end = reader.next;

		skip_spaces(&reader);
		if (reader.next == value_end && reader.next < reader.end && IsAJsonbScalar(&value))
			return NIL;
		values = lappend(values, JsonbValueToJsonb(&value));
	}
	return values;
}
