/*
 * A libFuzzer target for mappings and messages. It runs inside a single-user PostgreSQL, so that
 * the decoder meets the real jsonb, numeric, time zones and encodings.
 *
 * An input is a mapping, a tab, a value for the key and for header "h", a tab, and a message.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "common/jsonapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "common/decode/decoder.h"
#include "common/decode/encoding.h"
#include "common/scoring/zone_data.h"
#include "test/fuzz/driver.h"

PG_MODULE_MAGIC;

#define MAX_LINES 8

static Board board = {
	.name = "fuzz",
	.attribute_count = 1,
	.attributes = {{1, "country"}},
	.signal_count = 5,
	.signals = (Signal[]){
		{.id = 1, .name = "view", .value = VALUE_COUNT},
		{.id = 2, .name = "unit", .value = VALUE_QUANTITY},
		{.id = 3, .name = "order", .value = VALUE_AMOUNT},
		{.id = 4, .name = "cancel", .value = VALUE_AMOUNT, .reversal = true, .reverses = 3},
		{.id = 5, .name = "sale", .value = VALUE_LOG_AMOUNT, .scale = 700000},
	}};
static Decoder *default_decoder;
static MemoryContext per_input;

static bool
is_valid(int encoding, Text text)
{
	return pg_verify_mbstr(encoding, text.data, text.length, true);
}

/* A mapping may be refused, but never with an internal error. */
static Decoder *
compile(Text mapping)
{
	Decoder *volatile decoder = default_decoder;

	if (mapping.length == 0 || !is_valid(GetDatabaseEncoding(), mapping))
		return decoder;
	ExitOnAnyError = false;
	PG_TRY();
	{
		Datum text = CStringGetDatum(pnstrdup(mapping.data, mapping.length));

		decoder =
			decoder_create_checked(&board, DatumGetJsonbP(DirectFunctionCall1(jsonb_in, text)));
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(per_input);
		require(CopyErrorData()->sqlerrcode != ERRCODE_INTERNAL_ERROR);
		FlushErrorState();
	}
	PG_END_TRY();
	ExitOnAnyError = true;
	return decoder;
}

static int
get_header(void *header, const Header **headers)
{
	*headers = header;
	return 1;
}

static void
check_line(const Line *line)
{
	int128 limit = (int128) MILLION * MILLION * MILLION;

	require(line->item.length > 0 && line->item.length <= MAX_ITEM_BYTES);
	require(is_valid(PG_UTF8, line->item));
	require(line->value >= -limit && line->value <= limit);
	require(line->units >= -limit && line->units <= limit);
	require(line->amount >= -limit && line->amount <= limit &&
	        (line->has_amount || line->amount == 0));

	/* An ERROR here, or anywhere in decoding, ends the run. */
	(void) pg_any_to_server(line->item.data, line->item.length, PG_UTF8);
}

static void
check_event(Decoder *decoder, Event *event)
{
	char type[READABLE_SIZE(100)];

	if (event->outcome == OUTCOME_COUNTED)
	{
		require(event->signal != NULL && (event->line_count > 0 || event->needs_order));
		require(!event->needs_order || (event->order.data != NULL && event->signal->reversal));
		require(event->attributes[0].length <= MAX_ATTRIBUTE_BYTES);
		require(event->attributes[0].data == NULL || is_valid(PG_UTF8, event->attributes[0]));
		require(!event->has_time || IS_VALID_TIMESTAMP(event->at));
		for (int i = 0; i < event->line_count; i++)
			check_line(&event->lines[i]);
	}
	event_settle_time(decoder, event, DT_NOBEGIN, &(AgeLimits){0, 1000 * USECS_PER_DAY});
	if (event->outcome != OUTCOME_COUNTED)
		require(is_valid(GetDatabaseEncoding(), text_of(event->reason)));
	write_readable(type, event->type, 100);
	require(is_valid(GetDatabaseEncoding(), text_of(type)));
}

static bool
is_unreadable(Text payload, const char *reason)
{
	Event *events;
	int count = decoder_decode(default_decoder, &(Message){.payload = payload}, &events);

	for (const Event *event = events; event < events + count; event++)
		if (event->outcome == OUTCOME_REJECTED && strstr(event->reason, "the message") != NULL &&
		    strstr(event->reason, reason) != NULL)
			return true;
	return false;
}

/*
 * What PostgreSQL takes for JSON must be read, but not once it is cut short or has more after it.
 */
static void
check_validity(Text payload)
{
	if (payload.length == 0 || !is_valid(PG_UTF8, payload))
		return;

	JsonLexContext *lexer = makeJsonLexContextCstringLen(
#if PG_VERSION_NUM >= 170000
		NULL,
#endif
		unconstify(char *, payload.data), payload.length, PG_UTF8, false);

	if (is_unreadable(payload, "nested") || pg_parse_json(lexer, &nullSemAction) != JSON_SUCCESS)
		return;
	require(!is_unreadable(payload, ""));
	require(is_unreadable(text_of(psprintf("%.*s,1", payload.length, payload.data)), ""));
	if (payload.data[0] == '{')
		require(is_unreadable((Text){payload.data, payload.length / 2}, "") ||
		        payload.data[payload.length - 1] != '}');
}

static uint64
hash_text(Text text, uint64 seed)
{
	return text.data != NULL ? hash_bytes_extended((const uint8 *) text.data, text.length, seed)
	                         : seed + 1;
}

static void
hash_events(void *hashes, int index, Event *events, int count)
{
	uint64 hash = count;

	for (const Event *event = events; event < events + count; event++)
	{
		hash = hash_text(event->type, hash_text(event->id, hash + event->outcome + event->at));
		hash = hash_text(text_of(event->reason != NULL ? event->reason : ""),
		                 hash_text(event->user, hash));
		hash = hash_text(event->order, hash_text(event->row, hash + (uint64) event->version));
		for (int i = 0; i < event->line_count; i++)
			hash = hash_text(event->lines[i].item,
			                 hash + (uint64) event->lines[i].value + event->lines[i].amount);
	}
	((uint64 *) hashes)[index] = hash;
}

/* Lines that are decoded together must each read as they do alone. A line of "-" is a tombstone. */
static void
check_group(Decoder *decoder, Text input)
{
	Message messages[MAX_LINES] = {0};
	uint64 together[MAX_LINES];
	int count = 0;

	while (count < MAX_LINES - 1 && memchr(input.data, '\n', input.length) != NULL)
	{
		Text line = take_part(&input, '\n');

		messages[count++].payload = text_equal(line, text_of("-")) ? (Text){0} : line;
	}
	messages[count++].payload = input;
	decoder_decode_all(decoder, messages, count, hash_events, together);
	for (int i = 0; i < count; i++)
	{
		uint64 alone;

		decoder_decode_all(decoder, &messages[i], 1, hash_events, &alone);
		require(alone == together[i]);
	}
}

static int
test_input(const uint8 *data, size_t size)
{
	Text input = {(const char *) data, (int) size};
	Event *events;

	MemoryContextReset(per_input);
	MemoryContextSwitchTo(per_input);

	Decoder *decoder = compile(take_part(&input, '\t'));
	Header header = {text_of("h"), take_part(&input, '\t')};
	Message message = {
		.payload = input, .key = header.value, .get_headers = get_header, .context = &header};
	int count = decoder_decode(decoder, &message, &events);

	require(count >= 1 && count <= MAX_MESSAGE_LINES);
	for (int i = 0; i < count; i++)
		check_event(decoder, &events[i]);
	check_validity(input);
	check_group(decoder, input);
	return 0;
}

void
_PG_init(void)
{
	ExitOnAnyError = true;
	board.zone = zone_named("America/Chicago");
	default_decoder = decoder_create(&board, NULL);
	per_input = AllocSetContextCreate(TopMemoryContext, "input", ALLOCSET_DEFAULT_SIZES);
	run_fuzzer(test_input);
}
