/* Writes an event in the extension's default format, or in an envelope that needs a mapping. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "bench/simulator/format.h"

#define ID_FORMAT "\"%016" PRIx64 "%016" PRIx64 "\""

static const char *const signals[] = {"view", "like", "unlike", "order", "cancel"};
static const char *const envelope_names[] = {
	"PRODUCT_VIEWED", "PRODUCT_LIKED", "PRODUCT_UNLIKED", "ORDER_PLACED", "ORDER_CANCELLED",
};

const char *
format_mapping(const Options *options)
{
	if (!options->envelope)
		return "{}";
	return "{\"id\":\"$.meta.id\",\"type\":\"$.meta.name\",\"at\":\"$.meta.time\","
		   "\"types\":{\"PRODUCT_VIEWED\":\"view\",\"PRODUCT_LIKED\":\"like\","
		   "\"PRODUCT_UNLIKED\":\"unlike\",\"ORDER_PLACED\":\"order\","
		   "\"ORDER_CANCELLED\":\"cancel\"},"
		   "\"user\":\"$.data.customer\",\"items\":\"$.data.lines\","
		   "\"item\":\"@.sku\",\"price\":\"@.unit_price\",\"quantity\":\"@.units\"}";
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
write_envelope(char *out, const Event *event)
{
	time_t seconds = event->at_ms / 1000;
	struct tm utc;
	char time[32];

	strftime(time, sizeof(time), "%FT%T", gmtime_r(&seconds, &utc));
	out = stpcpy(out, "\"meta\":{");
	if (event->has_id)
		out += sprintf(out, "\"id\":" ID_FORMAT ",", event->id[0], event->id[1]);
	out += sprintf(out, "\"name\":\"%s\",\"time\":\"%s.%03dZ\"},", envelope_names[event->type],
	               time, (int) (event->at_ms % 1000));
	out += sprintf(out, "\"data\":{\"customer\":\"u%u\",\"lines\":", event->user);
	return stpcpy(write_lines(out, event, "sku", "unit_price", "units"), "}");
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
	char *out = stpcpy(buffer, "{");

	out = options->envelope ? write_envelope(out, event) : write_default(out, event);
	if (options->size)
		out = pad(out, buffer + options->size - 1);
	return stpcpy(out, "}") - buffer;
}
