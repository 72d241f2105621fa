/* Finds the events in a message. events.c then reads each of them. */
#include "postgres.h"

#include "common/decode/decoder.h"
#include "common/decode/encoding.h"
#include "common/decode/events.h"
#include "common/decode/path.h"
#include "common/scoring/zone_data.h"

#define NO_EVENTS "the array of events is empty"

struct Decoder
{
	Mapping mapping;
	MemoryContextCallback at_deletion;
	bool always_indirect;
	FieldReader reader;
};

/* The events that have been read from a payload that holds several messages. */
typedef struct EventList
{
	Event *events;
	int count;
	int capacity;
	const Value *first_row; /* of the whole payload, which has the record's key and headers */
} EventList;

static void
free_decoder(void *argument)
{
	Decoder *decoder = argument;

	document_reader_free(&decoder->reader.documents);
	scratch_free(&decoder->reader.scratch);
}

static Decoder *
compile_decoder(const Board *board, Jsonb *source, bool dry_run)
{
	Decoder *decoder = palloc0(sizeof(Decoder));
	Mapping *mapping = &decoder->mapping;
	FieldReader *reader = &decoder->reader;

	encoding_prepare();
	mapping_compile(mapping, board, source, dry_run);
	connect_compile(&reader->connect, mapping->layout.trees[SCOPE_MESSAGE]);
	reader->nulls = mapping->nulls;
	reader->indirect = decoder->always_indirect =
		mapping->nulls.count > 0 || mapping->layout.combines;
	reader->documents.walk.scratch = &reader->scratch;
	decoder->at_deletion = (MemoryContextCallback){.func = free_decoder, .arg = decoder};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &decoder->at_deletion);
	return decoder;
}

Decoder *
decoder_create(const Board *board, Jsonb *mapping)
{
	/* A message may name any zone, and only the main thread can read them. */
	iana_zones_load();

	/* On its first use simdjson picks the processor's instructions, for all threads. */
	json_is_utf8("", 0);
	return compile_decoder(board, mapping, false);
}

Decoder *
decoder_create_checked(const Board *board, Jsonb *mapping)
{
	Decoder *decoder = compile_decoder(board, mapping, true);

	if (decoder->mapping.unknown_signal != NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("the mapping names signal \"%s\", which board \"%s\" does not have",
		               decoder->mapping.unknown_signal, board->name),
		        errhint("See ranking.signals, or add it with ranking.set_signal."));
	if (decoder->mapping.unknown_attribute != NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("the mapping names attribute \"%s\", which board \"%s\" does not have",
		               decoder->mapping.unknown_attribute, board->name),
		        errhint("Add it with ranking.add_attribute."));
	return decoder;
}

bool
decoder_reads_rows(const Decoder *decoder)
{
	return mapping_has(&decoder->mapping, FIELD_ROW);
}

bool
decoder_shares_rows(const Decoder *decoder)
{
	return mapping_has(&decoder->mapping, FIELD_EVENTS) &&
	       !field_reads_event(&decoder->mapping.fields[FIELD_ROW]);
}

bool
decoder_reads_key(const Decoder *decoder)
{
	ListCell *cell;

	foreach (cell, decoder->mapping.layout.attachments)
		if (((Attachment *) lfirst(cell))->name.data == NULL)
			return true;
	return decoder_reads_rows(decoder);
}

static List *
add_last_name(List *names, const Field *field)
{
	Text name = field->count > 0 ? field->paths[field->count - 1].last_name : (Text){0};

	return name.data != NULL ? lappend(names, pnstrdup(name.data, name.length)) : names;
}

List *
decoder_money_names(const Decoder *decoder)
{
	const Field *fields = decoder->mapping.fields;

	return add_last_name(add_last_name(NIL, &fields[FIELD_PRICE]), &fields[FIELD_AMOUNT]);
}

void
decoder_take_absences(Decoder *decoder, AbsenceCallback callback, void *context)
{
	ListCell *cell;

	foreach (cell, decoder->mapping.layout.written_paths)
	{
		Path *path = lfirst(cell);

		callback(context, path->spelling, path->absences);
		path->absences = 0;
	}
}

/* A message that gives no events stands as one. */
static int
whole_message(Decoder *decoder, Event **events, Outcome outcome, const char *reason)
{
	*events = scratch_alloc(&decoder->reader.scratch, sizeof(Event));
	**events = (Event){.outcome = outcome, .reason = reason, .whole_message = true};
	return 1;
}

static pg_attribute_always_inline int
read_one_event(Decoder *decoder, Event **events)
{
	*events = scratch_alloc(&decoder->reader.scratch, sizeof(Event));
	event_read(&decoder->reader, &decoder->mapping, *events);
	return 1;
}

/* Producers that batch their events often send a lone one bare. */
static int
read_lone_event(Decoder *decoder, const char *no_array, Event **events)
{
	FieldReader *reader = &decoder->reader;
	PathTree *const *trees = decoder->mapping.layout.trees;
	Text object = value_as_object(reader, &trees[SCOPE_MESSAGE]->row[ROOT_SLOT]);

	if (object.data == NULL)
		return whole_message(decoder, events, OUTCOME_REJECTED, no_array);
	document_walk(&reader->documents, object, trees[SCOPE_EVENT]);
	read_one_event(decoder, events);
	if ((*events)->outcome != OUTCOME_REJECTED)
		return 1;
	(*events)->whole_message = true;
	(*events)->reason =
		reason_printf(&reader->scratch, "%s; read as one event, %s", no_array, (*events)->reason);
	return 1;
}

static int
without_events(Decoder *decoder, const Field *field, Event **events)
{
	bool excluded = false;
	const char *reason;

	if (!field_has_array(field))
		return read_lone_event(decoder, reason_missing(&decoder->reader.scratch, field), events);
	reason =
		conditions_check(&decoder->reader, decoder->mapping.conditions, SUBJECT_MESSAGE, &excluded);
	whole_message(decoder, events, OUTCOME_IGNORED, excluded ? reason : NO_EVENTS);
	if (decoder_reads_rows(decoder) && decoder_shares_rows(decoder))
	{
		PathTree *tree = decoder->mapping.layout.trees[SCOPE_EVENT];

		/* There is no event, so a version at an @ path is absent. */
		memset(tree->row, 0, tree->slot_count * sizeof(Value));
		event_read_row(&decoder->reader, &decoder->mapping, *events);
	}
	return 1;
}

static pg_noinline int
read_events(Decoder *decoder, Event **events)
{
	FieldReader *reader = &decoder->reader;
	PathTree *const *trees = decoder->mapping.layout.trees;
	Found found = look_up(reader, &decoder->mapping.fields[FIELD_EVENTS], false);
	int count = 0;

	if (found.value == NULL)
		return without_events(decoder, found.field, events);

	const Value *array = found.path->elements;

	if (array->kind != KIND_ARRAY)
	{
		const char *reason = reason_about(&reader->scratch, found, "is not an array");

		return found.value == &trees[SCOPE_MESSAGE]->row[ROOT_SLOT]
		           ? read_lone_event(decoder, reason, events)
		           : whole_message(decoder, events, OUTCOME_REJECTED, reason);
	}
	if (array->length == 0)
		return without_events(decoder, found.field, events);
	reader->lines += (int) array->length - 1;
	*events =
		scratch_alloc(&reader->scratch, Min(array->length, MAX_MESSAGE_LINES) * sizeof(Event));
	for (const Value *row = array->row; row != NULL && !is_past_limits(reader);
	     row = row[NEXT_ROW_SLOT].row)
	{
		path_tree_take_row(trees[SCOPE_EVENT], row);
		event_read(reader, &decoder->mapping, &(*events)[count++]);
	}
	return count;
}

static pg_noinline void
take_schema(Decoder *decoder)
{
	FieldReader *reader = &decoder->reader;

	connect_read_schema(&reader->connect, &reader->scratch);
	reader->indirect = decoder->always_indirect || reader->connect.decimal_count > 0;
}

/* Reads the events of the message whose row is in hand. */
static pg_attribute_always_inline int
read_message(Decoder *decoder, Event **events)
{
	if (unlikely(decoder->reader.connect.schema_fields != NULL))
		take_schema(decoder);
	if (mapping_has(&decoder->mapping, FIELD_EVENTS))
		return read_events(decoder, events);
	return read_one_event(decoder, events);
}

static void
add_events(Scratch *scratch, EventList *list, const Event *events, int count)
{
	if (list->count + count > list->capacity)
	{
		Event *old = list->events;

		list->capacity = 2 * (list->count + count);
		list->events = memcpy(scratch_alloc(scratch, list->capacity * sizeof(Event)), old,
		                      list->count * sizeof(Event));
	}
	for (int i = 0; i < count; i++)
	{
		list->events[list->count] = events[i];
		list->events[list->count++].whole_message = false;
	}
}

static void
take_batch_row(const Layout *layout, const Value *row, const Value *first_row)
{
	PathTree *tree = layout->trees[SCOPE_MESSAGE];
	ListCell *cell;

	path_tree_take_row(tree, row);
	foreach (cell, layout->attachments)
	{
		const Step *step = ((Attachment *) lfirst(cell))->step;

		tree->row[step->slot] = first_row[step->slot];
		for (const Loop *loop = step->loops; loop != NULL; loop = loop->next)
			tree->row[loop->slot] = first_row[loop->slot];
	}
}

/* Reads each row of a loop as a message, which may itself be an array of them. */
static void
add_batch(Decoder *decoder, const Value *batch, int depth, EventList *list)
{
	FieldReader *reader = &decoder->reader;
	int number = 1;

	reader->lines += Max((int) batch->length - 1, 0);
	for (const Value *row = batch->row; row != NULL && !is_past_limits(reader);
	     row = row[NEXT_ROW_SLOT].row, number++)
	{
		const Value *inner = &row[decoder->mapping.batch_slot];
		Event *events = NULL;
		int count = 0;

		if (row[ROOT_SLOT].kind == KIND_BAD_DOCUMENT)
			count =
				whole_message(decoder, &events, OUTCOME_REJECTED,
			                  reason_printf(&reader->scratch,
			                                "value %d of the message is not valid JSON", number));
		else if (inner->kind == KIND_ARRAY && depth < JSON_MAX_DEPTH)
			add_batch(decoder, inner, depth + 1, list);
		else
		{
			take_batch_row(&decoder->mapping.layout, row, list->first_row);
			count = read_message(decoder, &events);
		}
		add_events(&reader->scratch, list, events, count);
	}
}

static pg_noinline int
read_batch(Decoder *decoder, Event **events)
{
	Scratch *scratch = &decoder->reader.scratch;
	const PathTree *tree = decoder->mapping.layout.trees[SCOPE_MESSAGE];
	Size bytes = tree->slot_count * sizeof(Value);
	const Value *first_row = memcpy(scratch_alloc(scratch, bytes), tree->row, bytes);
	const Value *batch = &first_row[decoder->mapping.batch_slot];
	int capacity = Min((int) batch->length, MAX_MESSAGE_LINES) + 1;
	EventList list = {scratch_alloc(scratch, capacity * sizeof(Event)), 0, capacity, first_row};

	add_batch(decoder, batch, 0, &list);
	*events = list.events;
	return list.count > 0 ? list.count : whole_message(decoder, events, OUTCOME_IGNORED, NO_EVENTS);
}

/* Of several headers with one name the last counts, as in Kafka's own client. */
static pg_noinline void
attach_key_and_headers(Decoder *decoder, const Message *message)
{
	const Layout *layout = &decoder->mapping.layout;
	const Header *headers = NULL;
	int count = layout->reads_headers && message->get_headers != NULL
	                ? message->get_headers(message->context, &headers)
	                : 0;
	ListCell *cell;

	foreach (cell, layout->attachments)
	{
		Attachment *attachment = lfirst(cell);
		Text text = attachment->name.data == NULL ? message->key : (Text){0};

		for (int i = 0; attachment->name.data != NULL && i < count; i++)
			if (text_equal(attachment->name, headers[i].name))
				text = headers[i].value;
		document_attach(&decoder->reader.documents, attachment->step,
		                layout->trees[SCOPE_MESSAGE]->row, text);
	}
}

static pg_noinline int
read_tombstone(Decoder *decoder, const Message *message, Event **events)
{
	whole_message(decoder, events, OUTCOME_IGNORED, "the record is a tombstone");
	(*events)->tombstone = true;
	if (decoder_reads_rows(decoder) && message->key.length > 0)
		(*events)->row = message->key;
	return 1;
}

static pg_noinline const char *
limit_passed(const FieldReader *reader)
{
	if (reader->lines > MAX_MESSAGE_LINES)
		return "the message has more than the limit of 10,000 lines";
	if (reader->bytes_read > MAX_BYTES_READ)
		return "the message shares too large a value among too many lines";
	return "the message is past the limit of 128 MiB to parse: it has too many elements, or too much JSON within strings";
}

/* The messages from this one up to end are those that will be decoded next. */
static pg_attribute_always_inline int
decode(Decoder *decoder, const Message *message, const Message *end, Event **events)
{
	const Mapping *mapping = &decoder->mapping;
	FieldReader *reader = &decoder->reader;
	PathTree *tree = mapping->layout.trees[SCOPE_MESSAGE];

	scratch_reset(&reader->scratch);
	if (message->payload.data == NULL)
		return read_tombstone(decoder, message, events);

	const char *reason = document_read(&reader->documents, message, end, tree, mapping->batch_slot);

	if (reason != NULL)
		return whole_message(decoder, events, OUTCOME_REJECTED, reason);
	if (mapping->layout.attachments != NIL)
		attach_key_and_headers(decoder, message);
	if (unlikely(reader->documents.walk.unfinished != NULL))
		document_finish(&reader->documents);
	reader->lines = 1;
	reader->bytes_read = 0;

	int count = likely(tree->row[mapping->batch_slot].kind != KIND_ARRAY)
	                ? read_message(decoder, events)
	                : read_batch(decoder, events);

	if (likely(!is_past_limits(reader) && reader->documents.walk.bytes_left >= 0))
		return count;
	return whole_message(decoder, events, OUTCOME_REJECTED, limit_passed(reader));
}

static void
forget_messages(Decoder *decoder)
{
	document_reader_reset(&decoder->reader.documents);
	scratch_reset(&decoder->reader.scratch);
}

void
decoder_decode_all(Decoder *decoder, const Message *messages, int count, EventsCallback callback,
                   void *context)
{
	forget_messages(decoder);
	for (int i = 0; i < count; i++)
	{
		Event *events;
		int event_count = decode(decoder, &messages[i], messages + count, &events);

		callback(context, i, events, event_count);
	}

	/* An idle decoder must not hold on to the memory of a huge message. */
	forget_messages(decoder);
}

int
decoder_decode(Decoder *decoder, const Message *message, Event **events)
{
	forget_messages(decoder);
	return decode(decoder, message, message + 1, events);
}

static pg_noinline void
reject_time(Decoder *decoder, Event *event, const char *fault)
{
	char time[TIME_STRING_SIZE];

	event->outcome = OUTCOME_REJECTED;
	if (IS_VALID_TIMESTAMP(event->at))
	{
		time_write(time, event->at);
		event->reason = reason_printf(&decoder->reader.scratch, "time %s %s", time, fault);
	}
	else
		event->reason = reason_printf(&decoder->reader.scratch, "time %s", fault);
}

void
event_settle_time(Decoder *decoder, Event *event, TimestampTz record_time, const AgeLimits *limits)
{
	bool has_record_time = !TIMESTAMP_IS_NOBEGIN(record_time);
	const char *fault;

	if (event->outcome != OUTCOME_COUNTED)
		return;
	if (!event->has_time)
		event->at = record_time;
	if (!event->has_time && !has_record_time)
		fault = "is missing, and the Kafka record has no timestamp";
	else if (event->at < limits->oldest)
		fault = "is older than the board's retention";
	else if (event->at - USECS_PER_HOUR > limits->now)
		fault = "is more than an hour ahead of the clock, in the future";
	else if (has_record_time && event->at - USECS_PER_HOUR > record_time)
		fault = "is more than an hour ahead of its Kafka record's timestamp";
	else
		return;
	reject_time(decoder, event, fault);
}

/* A message that has no array of events is read as one event, so the paths of both count. */
bool
decoder_reads_member(const Decoder *decoder, Text name)
{
	for (Scope scope = SCOPE_MESSAGE; scope <= SCOPE_EVENT; scope++)
		for (const Step *step = decoder->mapping.layout.trees[scope]->root.members; step != NULL;
		     step = step->sibling)
			if (text_equal((Text){step->name, (int) step->name_length}, name))
				return true;
	return false;
}

static bool
is_among(Text name, const Text *names, int count)
{
	for (int i = 0; i < count; i++)
		if (text_equal(name, names[i]))
			return true;
	return false;
}

const char *
decoder_stray_path(const Decoder *decoder, const Text *members, int count)
{
	const Mapping *mapping = &decoder->mapping;
	bool has_lines =
		mapping->fields[FIELD_ITEMS].written || is_among(text_of("items"), members, count);
	ListCell *cell;

	foreach (cell, mapping->layout.written_paths)
	{
		const Path *path = lfirst(cell);
		bool may_read_element =
			mapping_has(mapping, FIELD_EVENTS) || (has_lines && path->values[0] != path->values[1]);
		bool reads_message = path->from_event ? !may_read_element : path->spelling[0] == '$';
		Text name = reads_message ? path_first_name(in_utf8(path->spelling + 1)) : (Text){0};

		if (name.data != NULL && !is_among(name, members, count))
			return path->spelling;
	}
	return NULL;
}
