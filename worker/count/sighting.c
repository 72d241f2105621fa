/*
 * Packs sightings. Each is a SightingHead, the item and the combination. They are stored only
 * inside a batch, whose version covers them.
 */
#include "postgres.h"

#include <endian.h>

#include "worker/count/sighting.h"
#include "worker/count/user_set.h"

#define LASTING_BIT 0x8000

/* Its numbers are little-endian. */
typedef struct __attribute__((packed)) SightingHead
{
	uint16 lines;
	uint64 user;
	uint16 signal; /* and LASTING_BIT */
	uint16 combination_length;
	uint8 item_length; /* less one */
} SightingHead;

/* Adds the lines of a later sighting to an earlier one, if they are the same in all else. */
static inline bool
merge(SightingHead *earlier, const SightingHead *later, Size bytes)
{
	int lines = (int16) le16toh(earlier->lines) + (int16) le16toh(later->lines);
	Size skipped = offsetof(SightingHead, user);

	if (earlier->user != later->user || abs(lines) > MAX_RECORD_LINES ||
	    memcmp((char *) earlier + skipped, (const char *) later + skipped, bytes - skipped) != 0)
		return false;
	earlier->lines = htole16(lines);
	return true;
}

void
sighting_append(SightingBuffer *buffer, const Sighting *sighting, uint64 item_hash)
{
	uint32 bytes = sizeof(SightingHead) + sighting->item.length + sighting->combination.length;
	SightingHead *head = (SightingHead *) buffer_reserve(&buffer->packed, bytes);
	char *item = (char *) (head + 1);
	uint32 *recent =
		&buffer->recent[(sighting->user + item_hash + sighting->signal) % RECENT_SIGHTINGS];

	*head = (SightingHead){htole16(sighting->lines), htole64(sighting->user),
	                       htole16(sighting->signal | (sighting->lasting ? LASTING_BIT : 0)),
	                       htole16(sighting->combination.length), sighting->item.length - 1};
	memcpy(item, sighting->item.data, sighting->item.length);
	if (sighting->combination.length > 0)
		memcpy(item + sighting->item.length, sighting->combination.data,
		       sighting->combination.length);
	if (buffer->packed.length > 0 &&
	    merge((SightingHead *) (buffer->packed.data + *recent), head, bytes))
		return;
	*recent = buffer->packed.length;
	buffer->packed.length += bytes;
}

Unpacker
sightings_open(Text packed)
{
	const uint8 *bytes = (const uint8 *) packed.data;

	return (Unpacker){bytes, bytes + packed.length, "sightings of users"};
}

bool
sighting_next(Unpacker *from, Sighting *sighting)
{
	if (from->next == from->end)
		return false;

	const SightingHead *head = (const SightingHead *) unpack_bytes(from, sizeof(SightingHead)).data;

	sighting->user = le64toh(head->user);
	sighting->lines = (int16) le16toh(head->lines);
	sighting->signal = le16toh(head->signal) & ~LASTING_BIT;
	sighting->lasting = le16toh(head->signal) & LASTING_BIT;
	sighting->item = unpack_bytes(from, head->item_length + 1);
	sighting->combination = unpack_bytes(from, le16toh(head->combination_length));
	return true;
}
