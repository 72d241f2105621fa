/* Messages on their way to a transform and back. Each is a kind, a length and that many bytes. */
#ifndef RANKING_TRANSFORM_ENTRIES_H
#define RANKING_TRANSFORM_ENTRIES_H

#include "common/base/packing.h"
#include "common/decode/message.h"

/* Only JSON goes to the function. The other kinds come back as they went. */
typedef enum EntryKind
{
	ENTRY_JSON,      /* UTF-8; several values are on a line each */
	ENTRY_TOMBSTONE, /* no bytes */
	ENTRY_NOTHING,   /* no bytes: the function returned NULL or no rows */
	ENTRY_FAULT      /* the reason to reject the message, as a terminated string */
} EntryKind;

typedef struct Entry
{
	EntryKind kind;
	Text bytes;
} Entry;

#define ENTRY_HEADER_BYTES (1 + (int) sizeof(int32))

static inline void
entry_add(ByteBuffer *buffer, Entry entry)
{
	*buffer_reserve(buffer, 1) = (char) entry.kind;
	buffer->length++;
	buffer_add(buffer, &entry.bytes.length, sizeof(int32));
	buffer_add(buffer, entry.bytes.data, entry.bytes.length);
}

static inline Entry
entry_at(const char *position)
{
	Entry entry = {(EntryKind) position[0], {position + ENTRY_HEADER_BYTES}};

	memcpy(&entry.bytes.length, position + 1, sizeof(int32));
	return entry;
}

static inline const char *
entry_end(Entry entry)
{
	return entry.bytes.data + entry.bytes.length;
}

static inline Entry
entry_of_fault(const char *reason)
{
	return (Entry){ENTRY_FAULT, {reason, (int) strlen(reason) + 1}};
}

static inline Entry
entry_of_message(const Message *message)
{
	if (message->fault != NULL)
		return entry_of_fault(message->fault);
	if (message->payload.length > MAX_MESSAGE_BYTES)
		return entry_of_fault("the message is larger than the limit of 8 MiB");
	return (Entry){message->payload.data != NULL ? ENTRY_JSON : ENTRY_TOMBSTONE, message->payload};
}

/* Gives a message the transform's result in place of its payload. */
static inline void
entry_apply(Entry entry, Message *message)
{
	message->payload = entry.kind == ENTRY_TOMBSTONE ? (Text){0} : entry.bytes;
	message->is_ignored = entry.kind == ENTRY_NOTHING;
	message->fault = entry.kind == ENTRY_FAULT     ? entry.bytes.data
	                 : entry.kind == ENTRY_NOTHING ? "the transform returned nothing"
	                                               : NULL;
}

#endif
