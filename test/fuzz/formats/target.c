/*
 * A libFuzzer target for Avro and Protobuf. A schema must compile or give a fault, and a message
 * must become valid JSON or give a fault.
 *
 * An input is a schema, a tab, and a message. A schema that begins like JSON is Avro's.
 */
#include "postgres.h"

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/formats/module.h"
#include "common/formats/transcoder.h"
#include "common/kafka/properties.h"
#include "common/scoring/zone_data.h"
#include "formats/compile.h"
#include "test/fuzz/driver.h"

PG_MODULE_MAGIC;

static Board board = {.name = "fuzz"};
static Decoder *decoder;
static MemoryContext per_schema;

/* The compilers are linked in, and there is no registry. */
const char *
formats_module_load(void)
{
	return NULL;
}

const FormatsModule *
formats_module(void)
{
	static const FormatsModule module = {.compile = schema_compile};

	return &module;
}

RegistryProperties *
kafka_registry(const char *cluster, char **failure)
{
	return NULL;
}

/* Returns NULL for a damaged schema. Compiling is slow, so the last result is kept. */
static Transcoder *
transcoder_for(Text schema)
{
	static Text last;
	static Transcoder *transcoder;

	if (last.data != NULL && text_equal(schema, last))
		return transcoder;
	MemoryContextReset(per_schema);
	MemoryContextSwitchTo(per_schema);

	SchemaSet *set = palloc0(sizeof(SchemaSet));

	last = (Text){memcpy(palloc0(schema.length + 1), schema.data, schema.length), schema.length};
	set->own_text = last.data;
	set->format = strchr("{[\"", *last.data) != NULL ? FORMAT_AVRO : FORMAT_PROTOBUF;
	transcoder = schema_set_add_own(set) == NULL ? transcoder_create(set, decoder) : NULL;
	return transcoder;
}

/* NaN and Infinity are the two things written that are not JSON. */
static void
check_json(Text json)
{
	if (memmem(json.data, json.length, "NaN", 3) || memmem(json.data, json.length, "Infinity", 8))
		return;

	JsonLexContext *lexer =
		makeJsonLexContextCstringLen((char *) json.data, json.length, PG_SQL_ASCII, false);

	require(pg_parse_json(lexer, &nullSemAction) == JSON_SUCCESS);
	pfree(lexer);
}

static int
test_input(const uint8 *data, size_t size)
{
	Text input = {(const char *) data, (int) size};
	Transcoder *transcoder = transcoder_for(take_part(&input, '\t'));

	if (transcoder == NULL)
		return 0;

	Transcoded run = transcoder_run(transcoder, TRANSCODE_BOTH, &(Message){input}, 1, 1);

	require(run.count == 1 &&
	        (run.messages->fault == NULL) != (run.messages->payload.data == NULL));
	if (run.messages->fault == NULL)
		check_json(run.messages->payload);
	return 0;
}

void
_PG_init(void)
{
	ExitOnAnyError = true;
	board.zone = zone_named("UTC");
	decoder = decoder_create(&board, NULL);
	per_schema = AllocSetContextCreate(TopMemoryContext, "schema", ALLOCSET_DEFAULT_SIZES);
	run_fuzzer(test_input);
}
