/* Recognises what producers send in place of JSON. */
#include "postgres.h"

#include "common/base/decimal.h"
#include "common/decode/payload.h"

static bool
looks_binary(Text text)
{
	for (int i = 0; i < text.length; i++)
		if ((unsigned char) text.data[i] < ' ' && !is_blank(text.data[i]))
			return true;
	return false;
}

const char *
payload_diagnose(Text payload, JsonStatus status)
{
	Text json = text_trim(payload_json(payload));

	if (status == JSON_TOO_DEEP)
		return "the message is nested deeper than the limit of 64 levels";
	if (starts_with(payload, "\xff\xfe") || starts_with(payload, "\xfe\xff") ||
	    starts_with(payload, "{\0") || starts_with(payload, "\0{\0"))
		return "the message is UTF-16, not JSON in UTF-8";
	if (json.length == 0 && !looks_binary(payload))
		return "the message is empty";
	if (!starts_with(json, "{\"") && looks_binary(payload))
		return "the message is not JSON but binary, such as Avro or Protobuf, which need schema.registry.url or the source's format and schema";
	if (status == JSON_NOT_UTF8)
		return "the message is not valid UTF-8";
	return "the message is not valid JSON";
}
