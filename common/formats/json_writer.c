/* Spells values. The functions of PostgreSQL's that it calls are pure, and so safe on any thread.
 */
#include "postgres.h"

#include "common/base/clock.h"
#include "common/base64.h"
#include "common/shortest_dec.h"
#include "datatype/timestamp.h"
#include "utils/builtins.h"

#include "common/base/heap.h"
#include "common/base/words.h"
#include "common/decode/message.h"
#include "common/formats/json_writer.h"
#include "common/scoring/dates.h"

/* A few bytes can stand for endless nulls, so a message's JSON is limited by its size as well. */
#define FREE_BYTES (64 * 1024)
#define MAX_EXPANSION 1000

#define MAX_DECIMAL_BYTES 128
#define BILLION 1000000000

#define FIRST_DAY (-719162)
#define LAST_DAY 2932896

#define TIMESTAMP_ROOM 40

void
writer_grow(JsonWriter *writer, Size bytes)
{
	writer->capacity = Max(2 * writer->capacity, writer->length + bytes);
	writer->text = heap_resize(writer->text, writer->capacity);
}

void
writer_free(JsonWriter *writer)
{
	heap_free(writer->text);
	*writer = (JsonWriter){0};
}

void
writer_begin(JsonWriter *writer, int message_bytes)
{
	writer->limit =
		writer->length + Min(FREE_BYTES + (Size) message_bytes * MAX_EXPANSION, MAX_MESSAGE_BYTES);
	writer->depth = 0;
	writer->fault = NULL;
	writer->where = NULL;
}

bool
writer_fail(JsonWriter *writer, const char *fault)
{
	writer->fault = fault;
	return false;
}

bool
writer_fail_size(JsonWriter *writer)
{
	return writer_fail(writer, "as JSON it passes the limit of 8 MiB, or 1,000 times its size");
}

bool
writer_fail_within(JsonWriter *writer, const Literal *key)
{
	if (writer->where == NULL)
		writer->where = key;
	return false;
}

static inline bool
needs_escape(uint8 c)
{
	return c < ' ' || c == '"' || c == '\\';
}

/* Subtracting sets the top bit of a byte that is less than what is taken from it. */
static inline bool
any_needs_escape(uint64 word)
{
	uint64 borrows = (word - EACH_BYTE(' ')) | ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
	                 ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));

	return (borrows & ~word & EACH_BYTE(0x80)) != 0;
}

static inline char *
put_hex(char *at, uint8 byte)
{
	*at++ = "0123456789abcdef"[byte >> 4];
	*at++ = "0123456789abcdef"[byte & 15];
	return at;
}

static pg_noinline void
write_escaped(JsonWriter *writer, const char *at, const char *end)
{
	for (; at < end; at++)
	{
		if (!needs_escape(*at))
			write_char(writer, *at);
		else if (*at == '"' || *at == '\\')
			write_text(writer, (Text){(char[]){'\\', *at}, 2});
		else
		{
			write_text(writer, text_of("\\u00"));
			put_hex(writer_room(writer, 2), *at);
			writer->length += 2;
		}
	}
}

void
write_string(JsonWriter *writer, Text string)
{
	char *out = writer_room(writer, string.length + 1);
	const char *at = string.data;
	const char *end = at + string.length;

	*out++ = '"';
	for (; end - at >= 8 && !any_needs_escape(word_at(at)); at += 8, out += 8)
		memcpy(out, at, 8);
	while (at < end && !needs_escape(*at))
		*out++ = *at++;
	writer->length = out - writer->text;
	if (unlikely(at < end))
		write_escaped(writer, at, end);
	write_char(writer, '"');
}

void
write_base64(JsonWriter *writer, Text bytes)
{
	int size = pg_b64_enc_len(bytes.length);

	write_char(writer, '"');
	writer->length +=
		pg_b64_encode((const void *) bytes.data, bytes.length, writer_room(writer, size), size);
	write_char(writer, '"');
}

void
uuid_spell(char *text, const char *bytes)
{
	for (int i = 0; i < UUID_BYTES; i++)
	{
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*text++ = '-';
		text = put_hex(text, bytes[i]);
	}
}

void
write_uuid(JsonWriter *writer, const char *bytes)
{
	char text[UUID_TEXT_BYTES];

	uuid_spell(text, bytes);
	write_string(writer, (Text){text, sizeof(text)});
}

void
write_integer(JsonWriter *writer, int64 value)
{
	writer->length += pg_lltoa(value, writer_room(writer, MAXINT8LEN + 1));
}

void
write_unsigned(JsonWriter *writer, uint64 value)
{
	writer->length += pg_ulltoa_n(value, writer_room(writer, MAXINT8LEN));
}

void
write_float(JsonWriter *writer, uint32 bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	writer->length +=
		float_to_shortest_decimal_bufn(value, writer_room(writer, FLOAT_SHORTEST_DECIMAL_LEN));
}

void
write_double(JsonWriter *writer, uint64 bits)
{
	double value;

	memcpy(&value, &bits, sizeof(value));
	writer->length +=
		double_to_shortest_decimal_bufn(value, writer_room(writer, DOUBLE_SHORTEST_DECIMAL_LEN));
}

/* Writes exactly so many digits of a number that is not negative. */
static inline char *
put_digits(char *at, uint32 value, int count)
{
	for (int i = count - 1; i >= 0; i--, value /= 10)
		at[i] = (char) ('0' + value % 10);
	return at + count;
}

/* Divides a big-endian number by a billion, and returns the remainder. */
static uint32
divide_bytes(uint8 *bytes, int count)
{
	uint64 remainder = 0;

	for (int i = 0; i < count; i++)
	{
		remainder = remainder << 8 | bytes[i];
		bytes[i] = (uint8) (remainder / BILLION);
		remainder %= BILLION;
	}
	return (uint32) remainder;
}

/* Spells the absolute value, with no leading zeros, so that it ends at end. Returns its start. */
static char *
spell_magnitude(Text number, bool negative, char *end)
{
	uint8 bytes[MAX_DECIMAL_BYTES];
	char *start = end;
	unsigned carry = negative;

	for (int i = number.length - 1; i >= 0; i--, carry >>= 8)
	{
		carry += (uint8) (negative ? ~number.data[i] : number.data[i]);
		bytes[i] = (uint8) carry;
	}
	for (int first = 0; first < number.length;)
	{
		start -= 9;
		put_digits(start, divide_bytes(bytes + first, number.length - first), 9);
		while (first < number.length && bytes[first] == 0)
			first++;
	}
	while (start < end && *start == '0')
		start++;
	return start;
}

bool
write_decimal(JsonWriter *writer, Text digits, int64 scale)
{
	char buffer[3 * MAX_DECIMAL_BYTES];
	char *end = buffer + sizeof(buffer);
	bool negative = digits.length > 0 && (digits.data[0] & 0x80) != 0;

	if (digits.length > MAX_DECIMAL_BYTES || scale > MAX_DECIMAL_SCALE ||
	    scale < -MAX_DECIMAL_SCALE)
		return writer_fail(writer, "a decimal passes the limit of 128 bytes, or a scale of 1,000");

	char *start = spell_magnitude(digits, negative, end);
	int decimals = (int) Max(scale, 0);
	int whole = (int) Max(end - start - decimals, 0);

	if (negative)
		write_char(writer, '-');
	write_text(writer, whole > 0 ? (Text){start, whole} : text_of("0"));
	if (scale != 0)
		write_char(writer, scale > 0 ? '.' : 'e');
	if (scale < 0)
		write_integer(writer, -scale);
	for (int64 zeros = decimals - (end - start); zeros > 0; zeros--)
		write_char(writer, '0');
	write_text(writer, (Text){start + whole, (int) (end - start - whole)});
	return true;
}

void
write_billionths(JsonWriter *writer, int64 units, int32 billionths)
{
	uint128 bits = (uint128) ((int128) units * BILLION + billionths);
	char digits[sizeof(bits)];
	int scale = 9;

	for (; scale > 0 && (int128) bits % 10 == 0; scale--)
		bits = (uint128) ((int128) bits / 10);
	for (int i = sizeof(digits) - 1; i >= 0; i--, bits >>= 8)
		digits[i] = (char) bits;
	write_decimal(writer, (Text){digits, sizeof(digits)}, scale);
}

static bool
write_if_infinite(JsonWriter *writer, int64 day)
{
	if (likely(day >= FIRST_DAY && day <= LAST_DAY))
		return false;
	write_string(writer, text_of(day < 0 ? "-infinity" : "infinity"));
	return true;
}

static inline char *
put_date(JsonWriter *writer, char *at, int64 day)
{
	if (unlikely(day != writer->day || writer->date[0] == '\0'))
	{
		Date date = date_of_day((int) day - DAYS_FROM_1970_TO_2000);

		put_digits(writer->date, date.year, 4);
		put_digits(writer->date + 5, date.month, 2);
		put_digits(writer->date + 8, date.day, 2);
		writer->date[4] = writer->date[7] = '-';
		writer->day = day;
	}
	return (char *) memcpy(at, writer->date, DATE_BYTES) + DATE_BYTES;
}

static inline char *
put_time(char *at, uint32 seconds, uint32 fraction, int scale)
{
	put_digits(at, seconds / SECS_PER_HOUR, 2);
	put_digits(at + 3, seconds / SECS_PER_MINUTE % MINS_PER_HOUR, 2);
	put_digits(at + 6, seconds % SECS_PER_MINUTE, 2);
	at[2] = at[5] = ':';
	at[8] = '.';
	return put_digits(at + 9, fraction, scale);
}

static inline char *
open_quotes(JsonWriter *writer)
{
	char *at = writer_room(writer, TIMESTAMP_ROOM);

	*at = '"';
	return at + 1;
}

static inline void
close_quotes(JsonWriter *writer, char *at)
{
	*at = '"';
	writer->length = at + 1 - writer->text;
}

void
write_date(JsonWriter *writer, int64 day)
{
	if (!write_if_infinite(writer, day))
		close_quotes(writer, put_date(writer, open_quotes(writer), day));
}

void
write_time_of_day(JsonWriter *writer, int64 seconds, int64 fraction, int scale)
{
	if (seconds < 0 || seconds > SECS_PER_DAY)
		write_date(writer, seconds < 0 ? PG_INT64_MIN : PG_INT64_MAX);
	else
		close_quotes(writer, put_time(open_quotes(writer), seconds, fraction, scale));
}

void
write_timestamp(JsonWriter *writer, int64 seconds, int64 fraction, int scale, bool is_utc)
{
	int64 day = floor_divide(seconds, SECS_PER_DAY);

	if (write_if_infinite(writer, day))
		return;

	char *at = put_date(writer, open_quotes(writer), day);

	*at++ = 'T';
	at = put_time(at, seconds - day * SECS_PER_DAY, fraction, scale);
	*at = 'Z';
	close_quotes(writer, at + is_utc);
}
