/*
 * A window's whole ranking, computed in PostgreSQL, sorted and indexed. It is a few flat arrays, so
 * that one backend can write it to a file and the others can map that.
 */
#ifndef RANKING_SNAPSHOT_H
#define RANKING_SNAPSHOT_H

#include "common/storage/ranking_version.h"
#include "extension/read/answer.h"

/* A numbered list of texts takes three sections, in this order. */
typedef enum ListPart
{
	LIST_OFFSETS, /* uint64: where each text starts, and where the last one ends */
	LIST_BYTES,
	LIST_INDEX /* uint32: a hash table by item_hash, of numbers plus one; 0 is empty */
} ListPart;

typedef enum Section
{
	SECTION_ITEMS = 0, /* a list, in order of place */
	SECTION_SEGMENTS = SECTION_ITEMS + LIST_INDEX + 1,
	SECTION_SCORES = SECTION_SEGMENTS + LIST_INDEX + 1, /* double */
	SECTION_MEMBERS /* sorted uint64s, each (segment number << 32) | item number */
} Section;

#define SECTION_COUNT (SECTION_MEMBERS + 1)

typedef struct SnapshotHeader
{
	RankingVersion version;
	int64 sequence;
	TimestampTz began;
	TimestampTz finished;
	bool has_segments; /* segments are computed only once someone reads one */
	uint64 bytes[SECTION_COUNT];
} SnapshotHeader;

typedef struct WindowSnapshot
{
	SnapshotHeader header;
	const void *sections[SECTION_COUNT];
} WindowSnapshot;

/*
 * Returns a snapshot that is recent enough, computing it if need be. It lasts as long as the
 * current memory context.
 */
extern const WindowSnapshot *snapshot_open(const Ranking *ranking);

/* The answer points into the snapshot. */
extern RankingAnswer snapshot_ask(const WindowSnapshot *snapshot, Text segment,
                                  RankingQuestion question);

/*
 * Returns the number of a text in the list that starts at that section, or -1 if it is not there.
 */
extern int64 snapshot_find(const WindowSnapshot *snapshot, Section list, Text text);

/* Computes the snapshot's sections. This needs a query scope. */
extern void snapshot_build(WindowSnapshot *snapshot, RankingId ranking);

/*
 * Returns NULL if the file is missing or damaged. The mapping lasts as long as the current memory
 * context.
 */
extern const WindowSnapshot *snapshot_map(RankingId ranking);

/* Returns false if the file could not be written, or would exceed temp_file_limit. */
extern bool snapshot_save(RankingId ranking, const WindowSnapshot *snapshot);

/*
 * Keeps a snapshot that could not be saved until the transaction ends or another is kept, so that a
 * scan does not compute it again for each page. This takes over the snapshot's memory context.
 * Both functions let the snapshot last at least as long as the current memory context.
 */
extern void snapshot_keep(RankingId ranking, WindowSnapshot *snapshot);
extern const WindowSnapshot *snapshot_kept(RankingId ranking); /* NULL if there is none */

#endif
