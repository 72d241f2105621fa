/*
 * A thread's records that wait for their source's transform. A partition moves on only as they are
 * counted, so nothing is lost if the worker stops meanwhile.
 */
#ifndef RANKING_HELD_RECORDS_H
#define RANKING_HELD_RECORDS_H

#include "worker/consume/records.h"
#include "worker/transform/transformer.h"

/* This many keep a quick transform busy while the main thread commits. */
#define MAX_HELD_BATCHES 64

/* Set the first two fields and zero the rest. */
typedef struct HeldRecords
{
	Transformer *transformer;
	int wake_fd; /* of the thread, for when results arrive */

	struct HeldBatch *batches[MAX_HELD_BATCHES]; /* a ring */
	int oldest;
	int count;
	Size bytes;
} HeldRecords;

/* max_bytes is what the board's memory limit leaves for them. */
extern bool held_has_room(const HeldRecords *held, Size max_bytes);

/* Takes over what was just fetched, and submits it. The caller must then wake the main thread. */
extern void held_add(HeldRecords *held, RecordReader *reader, rd_kafka_message_t **records,
                     int count);

/* Counts the oldest records, up to FETCH_BATCH, that have their results. Returns how many. */
extern int held_read(HeldRecords *held, RecordReader *reader);

#endif
