/*
 * A sighting says that a user had lines of an item. Threads gather sightings beside their totals,
 * and the main thread works out from them which people were counted more than once.
 */
#ifndef RANKING_SIGHTING_H
#define RANKING_SIGHTING_H

#include "common/base/packing.h"

#define RECENT_SIGHTINGS 256
#define LEAST_SIGHTING_BYTES 16

typedef struct Sighting
{
	uint64 user; /* from user_hash */
	int16 lines; /* negative if they are taken back; they fit one record of a UserSet */
	uint16 signal;
	bool lasting; /* the lines may be taken back, so the user is kept for as long as the totals */
	Text item;
	Text combination;
} Sighting;

/* Packed sightings in the heap. Zero it to begin. */
typedef struct SightingBuffer
{
	ByteBuffer packed;
	uint32 recent[RECENT_SIGHTINGS]; /* where some of the latest begin */
} SightingBuffer;

/* One that repeats a recent sighting takes no room, so a bot costs little. */
extern void sighting_append(SightingBuffer *buffer, const Sighting *sighting, uint64 item_hash);

/* Damaged sightings raise an ERROR. */
extern Unpacker sightings_open(Text packed);
extern bool sighting_next(Unpacker *from, Sighting *sighting);

#endif
