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
 *
 * If the payload is several values, one a line, the batch slot gets a row for each, as from a loop.
 * The root of one that is not valid JSON is KIND_BAD_DOCUMENT.
 */
extern const char *document_read(DocumentReader *reader, const Message *message, const Message *end,
                                 PathTree *tree, int batch_slot);

/* Gives a step of the message's row a string from outside the payload, such as a header. */
extern void document_attach(DocumentReader *reader, const Step *step, Value *row, Text text);

/* Follows paths into strings, and passes faults down to the steps below them. Call this last. */
extern void document_finish(DocumentReader *reader);

/*
 * The rest parse a part of a finished message again. That is slower than a step of the first walk,
 * but forms that a message does not use then cost it nothing.
 *
 * This returns the text of the object that a value is, or holds in a string, or else absent.
 */
extern Text document_object(DocumentReader *reader, const Value *value);

/* Sets the tree's row from such an object. */
extern void document_walk(DocumentReader *reader, Text object, PathTree *tree);

/* Loops over such an object's values. The result is KIND_MISSING unless they are all objects. */
extern Value document_loop(DocumentReader *reader, Text object, const PathTree *tree);

#endif
