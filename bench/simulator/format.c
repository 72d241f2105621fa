/* Writes an event in the extension's default format, or in a nested one that needs a mapping. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "bench/simulator/attributes.h"
#include "bench/simulator/binary.h"
#include "bench/simulator/format.h"

#define ID_FORMAT "\"%016" PRIx64 "%016" PRIx64 "\""

#define NESTED_MAPPING                                                                             \
	"\"id\":\"$.meta.id\",\"type\":\"$.meta.name\",\"at\":\"$.meta.time\","                        \
	"\"types\":{\"PRODUCT_VIEWED\":\"view\",\"PRODUCT_LIKED\":\"like\","                           \
	"\"PRODUCT_UNLIKED\":\"unlike\",\"ORDER_PLACED\":\"order\",\"ORDER_CANCELLED\":\"cancel\"},"   \
	"\"items\":\"$.data.lines\",\"price\":\"@.unit_price\",\"quantity\":\"@.units\","

typedef enum UuidKind
{
	PRODUCT_UUID,
	CUSTOMER_UUID,
	SESSION_UUID
} UuidKind;

static const char *const signals[] = {"view", "like", "unlike", "order", "cancel"};
static const char *const envelope_names[] = {
	"PRODUCT_VIEWED", "PRODUCT_LIKED", "PRODUCT_UNLIKED", "ORDER_PLACED", "ORDER_CANCELLED",
};
static const char *const devices[] = {
	"\"type\":\"phone\",\"os\":\"iOS 17.4\",\"browser\":\"Safari\",\"screen\":[390,844]",
	"\"type\":\"phone\",\"os\":\"Android 14\",\"browser\":\"Chrome\",\"screen\":[412,915]",
	"\"type\":\"desktop\",\"os\":\"Windows 11\",\"browser\":\"Edge\",\"screen\":[1920,1080]",
	"\"type\":\"desktop\",\"os\":\"macOS 14.4\",\"browser\":\"Firefox\",\"screen\":[1512,982]",
};

const char *
format_mapping(const Options *options)
{
	if (options->format == FORMAT_DEFAULT || options->format >= FORMAT_AVRO)
		return "{}";
	if (options->format == FORMAT_ENVELOPE)
		return "{" NESTED_MAPPING "\"user\":\"$.data.customer\",\"item\":\"@.sku\"}";
	return "{" NESTED_MAPPING "\"user\":\"$.data.customer.id\",\"item\":\"@.product.id\"}";
}

static char *
write_lines(char *out, const Event *event, const char *item, const char *price, const char *count)
{
	for (int i = 0; i < event->line_count; i++)
	{
		const Line *line = &event->lines[i];

		out += sprintf(out, "%c{\"%s\":\"%u\"", i ? ',' : '[', item, line->item);
		if (line->price)
			out += sprintf(out, ",\"%s\":%u,\"%s\":%u", price, line->price, count, line->quantity);
		*out++ = '}';
	}
	return stpcpy(out, "]");
}

static char *
write_default(char *out, const Event *event)
{
	if (event->has_id)
		out += sprintf(out, "\"event_id\":" ID_FORMAT ",", event->id[0], event->id[1]);
	out += sprintf(out, "\"type\":\"%s\",\"at\":%" PRId64 ",\"user\":\"u%u\",",
	               signals[event->type], event->at_ms, event->user);
	if (event->lines[0].price)
		return write_lines(stpcpy(out, "\"items\":"), event, "item", "price", "quantity");
	return out + sprintf(out, "\"item\":\"%u\"", event->lines[0].item);
}

static char *
write_name_and_time(char *out, const Event *event)
{
	time_t seconds = event->at_ms / 1000;
	struct tm utc;
	char time[32];

	strftime(time, sizeof(time), "%FT%T", gmtime_r(&seconds, &utc));
	return out + sprintf(out, "\"name\":\"%s\",\"time\":\"%s.%03dZ\"", envelope_names[event->type],
	                     time, (int) (event->at_ms % 1000));
}

static char *
write_envelope(char *out, const Event *event)
{
	out = stpcpy(out, "\"meta\":{");
	if (event->has_id)
		out += sprintf(out, "\"id\":" ID_FORMAT ",", event->id[0], event->id[1]);
	out = write_name_and_time(out, event);
	out += sprintf(out, "},\"data\":{\"customer\":\"u%u\",\"lines\":", event->user);
	return stpcpy(write_lines(out, event, "sku", "unit_price", "units"), "}");
}

/* Writes 122 of these bits as a UUID of version 4. sprintf would make loading a topic slow. */
static char *
write_uuid(char *out, uint64_t high, uint64_t low)
{
	uint64_t halves[] = {(high & ~UINT64_C(0xf000)) | 0x4000, low >> 2 | UINT64_C(1) << 63};

	for (int digit = 0; digit < 32; digit++)
	{
		if (digit == 8 || digit == 12 || digit == 16 || digit == 20)
			*out++ = '-';
		*out++ = "0123456789abcdef"[halves[digit / 16] >> (60 - digit % 16 * 4) & 15];
	}
	return out;
}

static char *
write_uuid_of(char *out, UuidKind kind, uint32_t number)
{
	uint64_t high = scramble((uint64_t) kind << 32 | number);

	return write_uuid(out, high, scramble(high));
}

static char *
write_shop_context(char *out, const Event *event)
{
	out = write_uuid_of(stpcpy(out, "\"context\":{\"session\":\""), SESSION_UUID, event->user);
	return out + sprintf(out,
	                     "\",\"locale\":\"en-GB\",\"page\":{\"url\":\"https://shop.example/p/%u"
	                     "?from=search\",\"referrer\":\"https://shop.example/search?page=%u\"},"
	                     "\"device\":{%s}},",
	                     event->lines[0].item, 1 + event->user % 9, devices[event->user % 4]);
}

static char *
write_shop_line(char *out, const Line *line)
{
	out = write_uuid_of(stpcpy(out, "{\"product\":{\"id\":\""), PRODUCT_UUID, line->item);
	out += sprintf(out, "\",\"name\":\"Product %u\"}", line->item);
	if (line->price)
		out += sprintf(out, ",\"unit_price\":%u,\"units\":%u", line->price, line->quantity);
	return stpcpy(out, "}");
}

/* The lines come last, so that no reader can stop early. */
static char *
write_shop(char *out, const Event *event)
{
	out = stpcpy(out, "\"meta\":{");
	if (event->has_id)
		out = stpcpy(write_uuid(stpcpy(out, "\"id\":\""), event->id[0], event->id[1]), "\",");
	out = stpcpy(write_name_and_time(out, event), ",\"version\":3},");
	out = write_shop_context(out, event);
	out =
		write_uuid_of(stpcpy(out, "\"data\":{\"customer\":{\"id\":\""), CUSTOMER_UUID, event->user);
	out = stpcpy(out, "\",\"member\":true},\"currency\":\"GBP\",\"lines\":");
	for (int i = 0; i < event->line_count; i++)
		out = write_shop_line(stpcpy(out, i ? "," : "["), &event->lines[i]);
	return stpcpy(out, "]}");
}

/* Adds a field that nothing reads, up to `end`, if there is room for one. */
static char *
pad(char *out, char *end)
{
	static const char opening[] = ",\"padding\":\"";

	if (out + sizeof(opening) > end)
		return out;
	out = stpcpy(out, opening);
	memset(out, 'x', end - out);
	end[-1] = '"';
	return end;
}

size_t
format_event(const Options *options, const Event *event, char *buffer)
{
	static char *(*const writers[])(char *, const Event *) = {
		[FORMAT_DEFAULT] = write_default,
		[FORMAT_ENVELOPE] = write_envelope,
		[FORMAT_SHOP] = write_shop,
	};

	if (options->format == FORMAT_AVRO)
		return write_avro(buffer, event, signals[event->type]) - buffer;
	if (options->format == FORMAT_PROTOBUF)
		return write_protobuf(buffer, event, signals[event->type]) - buffer;

	char *out = writers[options->format](stpcpy(buffer, "{"), event);

	if (options->attributes)
		out = write_attributes(out, event);
	if (options->order_ids && event->order != 0)
		out += sprintf(out, ",\"order_id\":\"%016" PRIx64 "\"", event->order);
	if (options->size)
		out = pad(out, buffer + options->size - 1);
	return stpcpy(out, "}") - buffer;
}

size_t
format_key(const Options *options, const Event *event, char *buffer)
{
	if (options->format == FORMAT_SHOP)
		return write_uuid_of(buffer, PRODUCT_UUID, event->lines[0].item) - buffer;
	return sprintf(buffer, "%u", event->lines[0].item);
}

rd_kafka_headers_t *
format_headers(const Options *options, const Event *event)
{
	uint64_t trace = scramble(event->id[1] + event->at_ms);
	rd_kafka_headers_t *headers;
	char parent[64];

	if (options->format != FORMAT_SHOP)
		return NULL;
	sprintf(parent, "00-%016" PRIx64 "%016" PRIx64 "-%016" PRIx64 "-01", trace, scramble(trace),
	        scramble(~trace));
	headers = rd_kafka_headers_new(3);
	rd_kafka_header_add(headers, "content-type", -1, "application/json", -1);
	rd_kafka_header_add(headers, "source", -1, "storefront", -1);
	rd_kafka_header_add(headers, "traceparent", -1, parent, -1);
	return headers;
}
