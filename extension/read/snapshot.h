/*
 * A window's whole ranking, computed in PostgreSQL, sorted and indexed. It is a few flat arrays, so
 * that one backend can write it to a file and the others can map that.
 */
#ifndef RANKING_SNAPSHOT_H
#define RANKING_SNAPSHOT_H

#include "extension/read/ranking.h"

/* A numbered list of texts takes three sections, in this order. */
typedef enum ListPart
{
	LIST_OFFSETS, /* uint64: where each text starts, and where the last one ends */
	LIST_BYTES,
	LIST_INDEX /* uint32: open addressing by item_hash; a number plus one, or 0 */
} ListPart;

typedef enum Section
{
	SECTION_ITEMS = 0, /* a list, in order of place */
	SECTION_SEGMENTS = SECTION_ITEMS + LIST_INDEX + 1,
	SECTION_SCORES = SECTION_SEGMENTS + LIST_INDEX + 1, /* double */
	SECTION_MEMBERS /* uint64, ascending: a segment's number above an item's */
} Section;

#define SECTION_COUNT (SECTION_MEMBERS + 1)

/* If none of these has moved, neither has the ranking. */
typedef struct SnapshotInputs
{
	int64 board_revision;
	int64 stored_windows;
	int64 stored_revisions; /* their sum */
	int64 items_sequence;
	int64 item_changes; /* that the worker has yet to take */
} SnapshotInputs;

typedef struct SnapshotHeader
{
	SnapshotInputs inputs;
	int64 sequence;
	TimestampTz began;
	TimestampTz finished;
	bool has_segments; /* they are left out until someone reads one */
	uint64 bytes[SECTION_COUNT];
} SnapshotHeader;

typedef struct WindowSnapshot
{
	SnapshotHeader header;
	const void *sections[SECTION_COUNT];
} WindowSnapshot;

/* A recent enough snapshot, shared or new. It lasts as long as the current memory context. */
extern const WindowSnapshot *snapshot_open(const Ranking *ranking);

/* The answer points into the snapshot. */
extern Answer snapshot_ask(const WindowSnapshot *snapshot, Text segment, Question question);

/* The number of a text in the list that starts at that section, or -1. */
extern int64 snapshot_find(const WindowSnapshot *snapshot, Section list, Text text);

/* Fills in the sections, inside a query scope. */
extern void snapshot_build(WindowSnapshot *snapshot, int32 board_id, Window window);

/* NULL if there is no sound file. The mapping lasts as long as the current memory context. */
extern const WindowSnapshot *snapshot_map(const Ranking *ranking);

/* Returns false if the file could not be written, or would exceed temp_file_limit. */
extern bool snapshot_save(const Ranking *ranking, const WindowSnapshot *snapshot);

/*
 * Keeps a snapshot that could not be saved until the transaction ends or another is kept, so that a
 * scan does not compute it again for each chunk. This takes over the snapshot's memory context.
 * Both functions let the snapshot last at least as long as the current memory context.
 */
extern void snapshot_keep(const Ranking *ranking, WindowSnapshot *snapshot);
extern const WindowSnapshot *snapshot_kept(const Ranking *ranking); /* NULL if there is none */

#endif
