/* Writes an Avro message as JSON, on any thread. */
#ifndef RANKING_AVRO_H
#define RANKING_AVRO_H

#include "common/formats/json_writer.h"

/* Returns false, with the writer's fault set, unless the bytes are exactly one value of the type.
 */
extern bool avro_write_json(JsonWriter *writer, const AvroType *type, Text bytes, bool tagged);

#endif
