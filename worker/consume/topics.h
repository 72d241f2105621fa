/*
 * A group's topics and their partitions, and what is stored of them. These functions are for the
 * main thread, while the others are paused.
 */
#ifndef RANKING_TOPICS_H
#define RANKING_TOPICS_H

#include "common/storage/sources.h"
#include "worker/consume/partition.h"

typedef struct Topic
{
	const StoredSource *source;
	List *partitions; /* in order, from 0 */
	bool found;       /* the last answer listed all its partitions */
	bool missing;     /* the last answer said that it does not exist */
	bool was_fetched;
	bool sync_listed; /* it has been found or missing since a sync asked */
} Topic;

typedef struct Topics
{
	const Board *board;
	const char *cluster;
	int count;
	Topic *topics;    /* in the order of the sources */
	List *partitions; /* of all topics */
	bool has_gap;
	Gap latest_gap;
} Topics;

/* Takes a list of StoredSource. Needs a transaction and a lasting memory context. */
extern void topics_load(Topics *topics, const Board *board, const List *sources);

/* Sets the questions of a request for metadata, just before it begins, and takes in its answer. */
extern void topics_prepare_request(Topics *topics, int index, TopicMetadata *metadata);
extern void topics_take_metadata(Topics *topics, int index, const TopicMetadata *metadata);

/* Writes the error message of each partition that has just stopped, and notes any new gap. */
extern void topics_take_news(Topics *topics);

/*
 * Adds the positions that have moved to the batch, and stores any other changes to partitions.
 * Returns whether there were other changes. Call it in the transaction that commits the batch.
 */
extern bool topics_save(Topics *topics, Batch *batch);

/* The latest gap, in words, if it is recent; otherwise NULL. */
extern const char *topics_recent_gap(const Topics *topics);

#endif
