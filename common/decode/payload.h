/* Finds the JSON in a payload, and says what the payload is if it has none. Safe on any thread. */
#ifndef RANKING_PAYLOAD_H
#define RANKING_PAYLOAD_H

#include "common/base/text.h"
#include "common/decode/json.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define CONFLUENT_PREFIX_BYTES 5

#define starts_with(text, prefix)                                                                  \
	((text).length >= (int) sizeof(prefix) - 1 &&                                                  \
	 memcmp((text).data, prefix, sizeof(prefix) - 1) == 0)

static inline Text
text_after(Text text, int skipped)
{
	return (Text){text.data + skipped, text.length - skipped};
}

static inline Text
without_mark(Text text)
{
	return starts_with(text, BYTE_ORDER_MARK) ? text_after(text, sizeof(BYTE_ORDER_MARK) - 1)
	                                          : text;
}

/* The part of a payload from the first character of its JSON. */
static inline Text
payload_json(Text payload)
{
	Text json = payload;

	if (likely(starts_with(payload, "{")))
		return payload;
	if (payload.length > CONFLUENT_PREFIX_BYTES && payload.data[0] == '\0')
		json = text_after(payload, CONFLUENT_PREFIX_BYTES);
	json = without_mark(json);
	while (starts_with(json, " ") || starts_with(json, "\t") || starts_with(json, "\r") ||
	       starts_with(json, "\n"))
		json = text_after(json, 1);
	return json;
}

/* The reason to reject a payload that a parser has refused with this status. */
extern const char *payload_diagnose(Text payload, JsonStatus status);

#endif
