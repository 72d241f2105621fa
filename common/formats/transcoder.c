/* Finds the schema of each value and key, and words the reason if it does not fit. */
#include "postgres.h"

#include "common/base/arrays.h"
#include "common/decode/encoding.h"
#include "common/formats/avro.h"
#include "common/formats/protobuf.h"
#include "common/formats/transcoder.h"

#define KEPT_BYTES (256 * 1024)
#define REASON_BYTES 400
#define SHOWN_NAME_BYTES 60

/* A part of the writer's text, which may move until the run ends. */
typedef struct Span
{
	uint32 start;
	uint32 end; /* 0 if nothing was written */
} Span;

typedef struct Written
{
	Span payload;
	Span key;
	Span fault;
} Written;

struct Transcoder
{
	SchemaSet *schemas;
	bool reads_key;
	JsonWriter writer;
	ProtoReader protobuf;
	MemoryContextCallback at_deletion;

	/* These are in the heap, and have an element for each message of a run. */
	Written *written;
	Message *results;
	uint32 written_capacity;
	uint32 result_capacity;
};

/* A record's value or key, with what says how it was written. */
typedef struct Framed
{
	bool is_key;
	SchemaId id;
	Wire body;
	Wire header; /* the rest of the header that had the id; all zeros if it was in a prefix */
} Framed;

static void
free_buffers(void *argument)
{
	Transcoder *transcoder = argument;

	writer_free(&transcoder->writer);
	heap_free(transcoder->protobuf.scanner.stack);
	heap_free(transcoder->written);
	heap_free(transcoder->results);
	transcoder->protobuf.scanner = (ProtoScanner){.writer = &transcoder->writer};
	transcoder->written = NULL;
	transcoder->results = NULL;
	transcoder->written_capacity = transcoder->result_capacity = 0;
}

Transcoder *
transcoder_create(SchemaSet *schemas, const Decoder *decoder)
{
	Transcoder *transcoder = palloc0(sizeof(Transcoder));

	transcoder->schemas = schemas;
	transcoder->reads_key = decoder_reads_key(decoder);
	transcoder->protobuf.scanner.writer = &transcoder->writer;
	transcoder->protobuf.zero_fields = decoder_money_names(decoder);
	transcoder->at_deletion = (MemoryContextCallback){.func = free_buffers, .arg = transcoder};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &transcoder->at_deletion);
	return transcoder;
}

static void
write_fault(JsonWriter *writer, Written *written, const char *reason)
{
	written->fault.start = writer->length;
	write_text(writer, (Text){reason, (int) strlen(reason) + 1});
	written->fault.end = writer->length;
}

/* All readers see reasons, so this quotes no value. schemas_of_rejected looks for its words. */
static pg_noinline void
write_misfit(JsonWriter *writer, Written *written, const Framed *framed, SchemaFormat format)
{
	char field[READABLE_SIZE(SHOWN_NAME_BYTES)] = "";
	char reason[REASON_BYTES + sizeof(field)];
	bool is_own = framed->id.number == SCHEMA_OF_SOURCE;

	if (writer->where != NULL)
		write_readable(field, (Text){writer->where->json, writer->where->length - 1},
		               SHOWN_NAME_BYTES);
	snprintf(reason, sizeof(reason), "the %s is not valid %s for %s%s: %s%s%s",
	         framed->is_key ? "key" : "message", format == FORMAT_AVRO ? "Avro" : "Protobuf",
	         is_own ? "the source's schema" : "schema ",
	         is_own ? "" : schema_id_text(&framed->id).string, writer->fault,
	         *field ? ", at field " : "", field);
	write_fault(writer, written, reason);
}

static pg_noinline void
write_skipped(JsonWriter *writer, Written *written, const SchemaId *id)
{
	char reason[REASON_BYTES];

	snprintf(reason, sizeof(reason), "the registry has no schema %s, and it has been skipped",
	         schema_id_text(id).string);
	write_fault(writer, written, reason);
}

/* A count and so many indexes lead to a message of the file. A count of 0 means the first. */
static inline const ProtoMessage *
read_message_indexes(const Schema *schema, Wire *wire)
{
	const ProtoMessage *type = &schema->file;
	int64 count, index;

	if (!wire_zigzag(wire, &count) || count < 0)
		return NULL;
	if (count == 0)
		return type->nested[0];
	for (; count > 0; count--)
	{
		if (!wire_zigzag(wire, &index) || index < 0 || index >= type->nested_count)
			return NULL;
		type = type->nested[index];
	}
	return type;
}

/* No Protobuf message begins with a zero, so a prefix is never mistaken for one. */
static inline bool
write_protobuf(Transcoder *transcoder, const Schema *schema, Framed framed)
{
	const ProtoMessage *type = schema->main;

	if (framed.id.number != SCHEMA_OF_SOURCE)
		type = read_message_indexes(schema, framed.header.at ? &framed.header : &framed.body);
	else if (schema_id_read_prefix(&framed.body, &framed.id))
	{
		const ProtoMessage *named = read_message_indexes(schema, &framed.body);

		type = transcoder->schemas->message_name != NULL ? type : named;
	}
	if (type == NULL || type->form == FORM_MAP_ENTRY)
		return writer_fail(&transcoder->writer, "it names no message of the schema");
	return protobuf_write_json(&transcoder->protobuf, schema, type, wire_rest(framed.body),
	                           !framed.is_key);
}

/* Plain Avro may begin with a zero, so a prefix is looked for only if the whole does not fit. */
static inline bool
write_avro(Transcoder *transcoder, const Schema *schema, Framed framed)
{
	JsonWriter *writer = &transcoder->writer;
	Size start = writer->length;

	if (avro_write_json(writer, schema->avro, wire_rest(framed.body), !framed.is_key))
		return true;
	if (framed.id.number != SCHEMA_OF_SOURCE || !schema_id_read_prefix(&framed.body, &framed.id))
		return false;
	writer->length = start;
	writer_begin(writer, wire_rest(framed.body).length);
	return avro_write_json(writer, schema->avro, wire_rest(framed.body), true);
}

static inline void
write_framed(Transcoder *transcoder, const Schema *schema, const Framed *framed, Written *written)
{
	JsonWriter *writer = &transcoder->writer;
	Span *span = framed->is_key ? &written->key : &written->payload;
	Size start = writer->length;

	writer_begin(writer, wire_rest(framed->body).length);
	if (schema->format == FORMAT_AVRO ? write_avro(transcoder, schema, *framed)
	                                  : write_protobuf(transcoder, schema, *framed))
	{
		*span = (Span){start, writer->length};
		return;
	}
	writer->length = start;
	write_misfit(writer, written, framed, schema->format);
}

/* Of several headers with one name the last counts. */
static inline bool
find_header(const Message *message, Text name, Wire *value)
{
	const Header *headers = NULL;
	int count = message->get_headers != NULL ? message->get_headers(message->context, &headers) : 0;

	while (count-- > 0)
		if (headers[count].value.data != NULL && text_equal(headers[count].name, name))
		{
			*value = wire_of(headers[count].value);
			return true;
		}
	return false;
}

/* Returns whether a header or a prefix names a schema. */
static inline bool
find_schema_id(const Message *message, Framed *framed)
{
	Text name = framed->is_key ? text_of(KEY_SCHEMA_HEADER) : text_of(VALUE_SCHEMA_HEADER);

	if (find_header(message, name, &framed->header))
		return schema_id_read_header(&framed->header, &framed->id);

	/* A key may be a small number of eight bytes, which begins with zeros too. */
	return schema_id_read_prefix(&framed->body, &framed->id) &&
	       (framed->id.number > 0 || !framed->is_key);
}

/* Headers are slow to unpack, so those of what is plainly JSON are not looked at. */
static inline bool
is_plainly_json(Text text)
{
	return text.length > 2 && text.data[0] == '{' && text.data[1] == '"' &&
	       text.data[text.length - 1] == '}';
}

/* These return false if the schema that they have put in framed is missing. */
static inline bool
transcode_value(Transcoder *transcoder, Message *message, Framed *framed, Written *written)
{
	SchemaSet *schemas = transcoder->schemas;

	*framed = (Framed){.id.number = SCHEMA_OF_SOURCE, .body = wire_of(message->payload)};
	if (schemas->own_text == NULL &&
	    (is_plainly_json(message->payload) || !find_schema_id(message, framed)))
	{
		if (schemas->format != FORMAT_JSON)
			write_fault(&transcoder->writer, written,
			            "the message names no schema of a registry, and its source has no schema");
		return true;
	}

	const SchemaEntry *entry = schema_set_find(schemas, &framed->id);

	if (entry == NULL)
		return false;
	if (entry->fault != NULL)
		write_fault(&transcoder->writer, written, entry->fault);
	else if (entry->schema == NULL)
		write_skipped(&transcoder->writer, written, &framed->id);
	else if (entry->schema->format == FORMAT_JSON)
		message->payload = wire_rest(framed->body);
	else
		write_framed(transcoder, entry->schema, framed, written);
	return true;
}

/* A key that is one string stands for that string. This undoes write_string. */
static void
unquote_key(JsonWriter *writer, Span *key)
{
	char *out = writer->text + key->start + 1;
	const char *end = writer->text + key->end - 1;

	for (const char *at = out; at < end; at++)
	{
		if (*at == '\\' && *++at == 'u')
		{
			at += 4;
			*out++ = (char) ((at[-1] - '0') * 16 + (*at <= '9' ? *at - '0' : *at - 'a' + 10));
		}
		else
			*out++ = *at;
	}
	*key = (Span){key->start + 1, out - writer->text};
}

/* A key whose schema has been skipped only looked like one with a prefix, and is left as it is. */
static pg_noinline bool
transcode_key(Transcoder *transcoder, Message *message, Framed *framed, Written *written)
{
	*framed = (Framed){.is_key = true, .body = wire_of(message->key)};
	if (transcoder->schemas->own_text != NULL || !find_schema_id(message, framed))
		return true;

	const SchemaEntry *entry = schema_set_find(transcoder->schemas, &framed->id);

	if (entry == NULL)
		return false;
	if (entry->fault != NULL)
		write_fault(&transcoder->writer, written, entry->fault);
	else if (entry->schema != NULL && entry->schema->format == FORMAT_JSON)
		message->key = wire_rest(framed->body);
	else if (entry->schema != NULL)
		write_framed(transcoder, entry->schema, framed, written);
	if (written->key.end != 0 && transcoder->writer.text[written->key.start] == '"')
		unquote_key(&transcoder->writer, &written->key);
	return true;
}

/* The decoder rejects a message that is too large. */
static inline bool
transcode(Transcoder *transcoder, TranscodedParts parts, Message *message, Framed *framed,
          Written *written)
{
	*written = (Written){0};
	if ((parts & TRANSCODE_VALUES) && message->payload.data != NULL &&
	    message->payload.length <= MAX_MESSAGE_BYTES &&
	    !transcode_value(transcoder, message, framed, written))
		return false;
	if (!(parts & TRANSCODE_KEYS) || !transcoder->reads_key || message->key.data == NULL ||
	    message->key.length > MAX_MESSAGE_BYTES || message->fault != NULL ||
	    written->fault.end != 0)
		return true;
	return transcode_key(transcoder, message, framed, written);
}

static inline void
point_at(Text *text, const JsonWriter *writer, Span span)
{
	if (span.end != 0)
		*text = (Text){writer->text + span.start, (int) (span.end - span.start)};
}

static inline void
finish_result(const JsonWriter *writer, const Written *written, Message *result)
{
	point_at(&result->payload, writer, written->payload);
	point_at(&result->key, writer, written->key);
	if (unlikely(written->fault.end != 0))
	{
		result->payload = (Text){0};
		result->fault = writer->text + written->fault.start;
	}
}

Transcoded
transcoder_run(Transcoder *transcoder, TranscodedParts parts, const Message *messages, int count,
               Size max_bytes)
{
	JsonWriter *writer = &transcoder->writer;
	Transcoded run = {0};
	Framed framed;

	if (writer->capacity + transcoder->protobuf.scanner.capacity * sizeof(Occurrence) > KEPT_BYTES)
		free_buffers(transcoder);
	array_reserve(HEAP, transcoder->written, transcoder->written_capacity, (uint32) count);
	array_reserve(HEAP, transcoder->results, transcoder->result_capacity, (uint32) count);
	run.messages = transcoder->results;
	for (writer->length = 0; run.count < count && writer->length < max_bytes; run.count++)
	{
		run.messages[run.count] = messages[run.count];
		if (!transcode(transcoder, parts, &run.messages[run.count], &framed,
		               &transcoder->written[run.count]))
		{
			run.lacks_schema = true;
			run.missing = framed.id;
			break;
		}
	}
	for (int i = 0; i < run.count; i++)
		finish_result(writer, &transcoder->written[i], &run.messages[i]);
	return run;
}
