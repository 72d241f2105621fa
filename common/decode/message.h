/* What the decoder is given. */
#ifndef RANKING_MESSAGE_H
#define RANKING_MESSAGE_H

#include "common/base/text.h"

#define MAX_MESSAGE_BYTES (8 * 1024 * 1024)
#define MAX_MESSAGE_LINES 10000

typedef struct Header
{
	Text name;
	Text value;
} Header;

typedef struct Message
{
	Text payload; /* absent in a tombstone */
	Text key;

	/*
	 * Unpacking Kafka's headers is slow, so it waits until they are wanted. They need last only
	 * until the next such call. This may be NULL.
	 */
	int (*get_headers)(void *context, const Header **headers);
	void *context;

	/*
	 * A stage that rewrites payloads sets these if it has none to give: why the message is rejected
	 * or, with is_ignored, ignored. Such a message is not for the decoder.
	 */
	const char *fault;
	bool is_ignored;
} Message;

#endif
