/* Copies a rejected message, with all that belongs to it, into one block of the heap. */
#include "postgres.h"

#include "common/base/arrays.h"
#include "worker/count/rejects.h"

/* The position of the nth event that is being read. */
static int32
position_of(const Origin *origin, int n)
{
	return origin->only_events != NULL ? origin->only_events[n] : n;
}

/* Why the event at a position is rejected, or NULL if it is not. */
static const char *
reason_at(const Event *events, int count, int32 position)
{
	int index = events[0].whole_message ? 0 : position;

	return index < count && events[index].outcome == OUTCOME_REJECTED ? events[index].reason : NULL;
}

/* One byte past the limit is enough for a message to be rejected again for its size. */
static Text
kept_part(Text text)
{
	return (Text){text.data, Min(text.length, MAX_MESSAGE_BYTES + 1)};
}

static Text
copy_text(char **room, Text text)
{
	if (text.data == NULL)
		return text;

	Text copy = {memcpy(*room, text.data, text.length), text.length};

	*room += text.length;
	return copy;
}

/*
 * Positions are kept only if some event has had another outcome. Otherwise a later mapping is free
 * to cut the message into events differently.
 */
static void
copy_reasons(RejectedMessage *copy, int32 *positions, char *room, const Event *events, int count)
{
	Origin *origin = &copy->origin;
	int wanted = origin->only_events != NULL ? origin->only_event_count : count;
	int rejected = 0;

	for (int i = 0; i < wanted; i++)
	{
		const char *reason = reason_at(events, count, position_of(origin, i));

		if (reason == NULL)
			continue;
		positions[rejected++] = position_of(origin, i);
		if (copy->reason_count == 0 || !events[0].whole_message)
			copy->reasons[copy->reason_count++] =
				copy_text(&room, (Text){reason, (int) strlen(reason) + 1}).data;
	}
	if (origin->only_events != NULL || rejected < count)
	{
		origin->only_events = positions;
		origin->only_event_count = rejected;
	}
}

static Size
text_bytes(const RejectedMessage *message, const Event *events, int count)
{
	Size bytes = (Size) message->payload.length + message->key.length;

	for (int i = 0; i < message->header_count; i++)
		bytes += (Size) message->headers[i].name.length + message->headers[i].value.length;
	for (int i = 0; i < count; i++)
		if (events[i].outcome == OUTCOME_REJECTED)
			bytes += strlen(events[i].reason) + 1;
	return bytes;
}

void
rejects_add(Rejects *rejects, const Message *message, const Origin *origin, const Event *events,
            int count)
{
	RejectedMessage original = {*origin, kept_part(message->payload), kept_part(message->key)};
	int wanted = origin->only_events != NULL ? origin->only_event_count : count;

	if (message->get_headers != NULL)
		original.header_count =
			message->get_headers(message->context, (const Header **) &original.headers);

	Size bytes = sizeof(RejectedMessage) + original.header_count * sizeof(Header) +
	             wanted * (sizeof(char *) + sizeof(int32)) + text_bytes(&original, events, count);
	RejectedMessage *copy = heap_alloc(bytes);

	*copy = original;
	copy->headers = (Header *) (copy + 1);
	copy->reasons = (const char **) (copy->headers + copy->header_count);

	int32 *positions = (int32 *) (copy->reasons + wanted);
	char *room = (char *) (positions + wanted);

	copy->payload = copy_text(&room, original.payload);
	copy->key = copy_text(&room, original.key);
	for (int i = 0; i < original.header_count; i++)
	{
		copy->headers[i].name = copy_text(&room, original.headers[i].name);
		copy->headers[i].value = copy_text(&room, original.headers[i].value);
	}
	copy_reasons(copy, positions, room, events, count);
	if (copy->reason_count == 0)
	{
		heap_free(copy);
		return;
	}
	array_reserve(HEAP, rejects->messages, rejects->capacity, rejects->count + 1);
	rejects->messages[rejects->count++] = copy;
	rejects->bytes += bytes;
}

List *
rejects_take(Rejects *rejects, List *list)
{
	for (uint32 i = 0; i < rejects->count; i++)
		list = lappend(list, rejects->messages[i]);
	heap_free(rejects->messages);
	*rejects = (Rejects){0};
	return list;
}
