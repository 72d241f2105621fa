/*
 * Rewrites Avro and Protobuf messages as JSON, so that transforms and the decoder read them like
 * any other. A transcoder is created on the main thread, and then used by one thread at a time.
 */
#ifndef RANKING_TRANSCODER_H
#define RANKING_TRANSCODER_H

#include "common/decode/decoder.h"
#include "common/formats/schema_set.h"

typedef struct Transcoder Transcoder;

/* It is freed with the current context. The set must outlast it. */
extern Transcoder *transcoder_create(SchemaSet *schemas, const Decoder *decoder);

/* A transform is given only values, so the keys are done after it. */
typedef enum TranscodedParts
{
	TRANSCODE_VALUES = 1,
	TRANSCODE_KEYS = 2,
	TRANSCODE_BOTH = TRANSCODE_VALUES | TRANSCODE_KEYS
} TranscodedParts;

typedef struct Transcoded
{
	Message *messages; /* until the transcoder's next run */
	int count;
	bool lacks_schema; /* the message after them needs one that the set lacks */
	SchemaId missing;
} Transcoded;

/*
 * Rewrites messages until one lacks its schema, or max_bytes have been written. One that is JSON
 * already is passed on, and one that is damaged gets a fault.
 */
extern Transcoded transcoder_run(Transcoder *transcoder, TranscodedParts parts,
                                 const Message *messages, int count, Size max_bytes);

#endif
