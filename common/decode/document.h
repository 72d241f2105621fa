/* Reads messages as JSON, with the strings in them that hold more JSON, into rows of values. */
#ifndef RANKING_DOCUMENT_H
#define RANKING_DOCUMENT_H

#include "common/decode/json.h"
#include "common/decode/message.h"

#define MAX_GROUP_MESSAGES 256

/* All zeros, but for the scratch memory of its walk, is a new one. */
typedef struct DocumentReader
{
	Walk walk;
	JsonParser *parser;
	JsonParser *string_parser;

	/* The group is the run of messages that the parser has indexed together. */
	Scratch group_scratch;
	const Message *group_end;
	const Message *upcoming;      /* the first after the group that has not been prefetched */
	const char *const *following; /* where the document after the next one begins */
	const char *starts[MAX_GROUP_MESSAGES + 1];
	bool group_failed; /* its remaining messages are parsed one at a time */
} DocumentReader;

/* Forgets the group, and frees what unusually large messages have needed. */
extern void document_reader_reset(DocumentReader *reader);
extern void document_reader_free(DocumentReader *reader);

/*
 * Sets the tree's row from a message that has a payload, and returns NULL, or else why the message
 * can't be read. The messages up to end may be indexed with it. Until the next reset, the caller
 * must then read those that have payloads in order.
 */
extern const char *document_read(DocumentReader *reader, const Message *message, const Message *end,
                                 PathTree *tree);

/* Gives a step of the message's row a string from outside the payload, such as a header. */
extern void document_attach(DocumentReader *reader, const Step *step, Value *row, Text text);

/* Follows paths into strings, and passes faults down to the steps below them. Call this last. */
extern void document_finish(DocumentReader *reader);

#endif
