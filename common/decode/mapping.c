/*
 * Checks a mapping and compiles it. The default format is the mapping with no keys.
 *
 * To add a key whose value is a path, add a FieldId and its row in field_keys, and read the field
 * in events.c or lines.c. To add any other key, add a row to option_keys.
 */
#include "postgres.h"

#include "common/decode/mapping.h"
#include "common/decode/path.h"
#include "common/scoring/zone_data.h"

#define MAX_TYPES 1000

static const FieldKey field_keys[FIELD_COUNT] = {
	[FIELD_EVENTS] = {"events", {NULL}, .elements = SCOPE_EVENT},
	[FIELD_ID] = {"id", {"@.event_id", "@.eventId"}, .may_combine = true},
	[FIELD_TYPE] = {"type", {"@.type", "@.event_type", "@.eventType"}},
	[FIELD_AT] = {"at",
                  {"@.at", "@.occurred_at", "@.occurredAt", "@.timestamp"},
                  .elements = SCOPE_TIME_PART},
	[FIELD_ITEMS] = {"items", {"@.items"}, .elements = SCOPE_LINE},
	[FIELD_ITEM] = {"item",
                    {"@.item", "@.product_id", "@.productId"},
                    .of_line = true,
                    .may_combine = true},
	[FIELD_PRICE] = {"price", {"@.price"}, .of_line = true, .numeric = true},
	[FIELD_QUANTITY] = {"quantity", {"@.quantity"}, .of_line = true, .numeric = true},
	[FIELD_AMOUNT] = {"amount", {NULL}, .of_line = true, .numeric = true},
	[FIELD_ROW] = {"row", {NULL}, .may_combine = true},
	[FIELD_VERSION] = {"version", {NULL}, .numeric = true, .elements = SCOPE_TIME_PART},
	[FIELD_ORDER] = {"order", {"@.order_id", "@.orderId"}, .may_combine = true},
	[FIELD_USER] = {"user", {"@.user", "@.user_id", "@.userId"}},
};

static const Signal *
signal_named(Mapping *mapping, const char *name)
{
	const Board *board = mapping->board;
	Text wanted = text_trim(text_of(name));

	for (int i = 0; i < board->signal_count; i++)
	{
		const char *known = board->signals[i].name;
		int same = 0;

		while (same < wanted.length && known[same] == lower_case(wanted.data[same]))
			same++;
		if (same == wanted.length && known[same] == '\0')
			return &board->signals[i];
	}
	mapping->unknown_signal = name;
	return NULL;
}

static void
compile_types(Mapping *mapping, const Member *types)
{
	const char *hint = "It maps your types to signals: {\"PRODUCT_VIEWED\": \"view\"}.";
	List *entries = members_of_object(types, MAX_TYPES, hint);
	ListCell *cell;

	mapping->types = type_table_create(list_length(entries) + mapping->board->signal_count);
	foreach (cell, entries)
	{
		Member *entry = lfirst(cell);
		const Signal *signal =
			signal_named(mapping, member_string(&(Member){"types", entry->value}, hint));

		if (type_table_add(&mapping->types, in_utf8(entry->key), signal)->signal != signal)
			refuse("Types match ignoring case and surrounding spaces.",
			       "\"types\" of a mapping gives two signals for \"%s\"", entry->key);
	}
}

static void
compile_signal(Mapping *mapping, const Member *member)
{
	char *name = member_string(member, "It names the signal of every event.");
	TypeTable alone = type_table_create(1);

	mapping->fixed_type = *type_table_add(&alone, in_utf8(name), signal_named(mapping, name));
}

static void
compile_zone(Mapping *mapping, const Member *member)
{
	const char *hint = "Use an IANA name, such as Asia/Seoul or UTC.";
	char *name = member_string(member, hint);

	mapping->time_format.zone = iana_zone(text_of(name));
	if (mapping->time_format.zone == NULL)
		refuse(hint, "unknown time zone \"%s\" in a mapping", name);
}

static void
compile_time_format(Mapping *mapping, const Member *member)
{
	char *format = member_string(member, "It is a to_timestamp pattern, or local_epoch.");

	if (strcmp(format, "local_epoch") == 0)
		mapping->time_format.local_epoch = true;
	else
		mapping->time_format.pattern = time_pattern_compile(in_utf8(format));
}

static TimeObject
compile_time_object(void)
{
	PathTree *tree = path_tree_create(SMALL_TREE_STEPS);

	return (TimeObject){.tree = tree,
	                    .date = path_tree_value(tree, ".date"),
	                    .zone = path_tree_value(tree, ".timezone"),
	                    .zone_type = path_tree_value(tree, ".timezone_type")};
}

static void
compile_nulls(Mapping *mapping, const Member *member)
{
	mapping->nulls =
		value_list_compile(member, "It lists values that mean absent: [\"(not set)\"].");
}

static void
compile_where(Mapping *mapping, const Member *member)
{
	mapping->conditions = conditions_compile(&mapping->layout, member, false, &mapping->nulls);
}

static void
compile_line_where(Mapping *mapping, const Member *member)
{
	mapping->line_conditions = conditions_compile(&mapping->layout, member, true, &mapping->nulls);
}

static void
compile_attributes(Mapping *mapping, const Member *attributes)
{
	const char *hint = "It maps the board's attributes to paths: {\"country\": \"$.geo.country\"}.";
	const Board *board = mapping->board;
	ListCell *cell;

	foreach (cell, members_of_object(attributes, MAX_PATHS, hint))
	{
		const Member *entry = lfirst(cell);
		int i = 0;

		while (i < board->attribute_count && strcmp(board->attributes[i].name, entry->key) != 0)
			i++;
		if (i == board->attribute_count)
			mapping->unknown_attribute = entry->key;
		else if (entry->value.type != jbvNull)
			mapping->attributes[i] =
				field_compile(&mapping->layout, &(FieldKey){.name = entry->key}, entry);
	}
}

/* These are compiled in this order. */
static const struct
{
	const char *name;
	void (*compile)(Mapping *mapping, const Member *member);
} option_keys[] = {
	{"attributes", compile_attributes}, {"types", compile_types},
	{"signal", compile_signal},         {"nulls", compile_nulls},
	{"where", compile_where},           {"line_where", compile_line_where},
	{"timezone", compile_zone},         {"at_format", compile_time_format},
};

static void
refuse_key(const char *key)
{
	const char *hint = "The keys are";

	for (FieldId id = 0; id < FIELD_COUNT; id++)
		hint = psprintf("%s %s,", hint, field_keys[id].name);
	for (Size i = 0; i < lengthof(option_keys); i++)
		hint = psprintf(i + 1 < lengthof(option_keys) ? "%s %s," : "%s and %s.", hint,
		                option_keys[i].name);
	refuse(hint, "unknown key \"%s\" in a mapping", key);
}

/* These come after the user's types, which can therefore take a signal's own name for another. */
static void
add_signal_names(Mapping *mapping)
{
	const Board *board = mapping->board;

	if (mapping->types.entries == NULL)
		mapping->types = type_table_create(board->signal_count);
	for (int i = 0; i < board->signal_count; i++)
		type_table_add(&mapping->types, in_utf8(board->signals[i].name), &board->signals[i]);
}

static void
add_default_attributes(Mapping *mapping)
{
	for (int i = 0; i < mapping->board->attribute_count; i++)
	{
		const char *name = mapping->board->attributes[i].name;

		if (mapping->attributes[i].count == 0)
			mapping->attributes[i] = field_compile(
				&mapping->layout, &(FieldKey){name, {psprintf("@.\"%s\"", name)}}, NULL);
	}
}

/* Notes which signals tie to orders or keep people, and returns whether any are paired. */
static bool
note_signals(Mapping *mapping)
{
	const Board *board = mapping->board;
	bool any_paired = false;

	mapping->reads_order = palloc0(board->signal_count);
	mapping->reads_every_user |= board->blocks_users;
	for (int i = 0; i < board->signal_count; i++)
	{
		mapping->reads_every_user |= board->signals[i].keeps_people;
		for (int j = 0; j < board->signal_count && board->signals[i].reverses != 0; j++)
			if (board->signals[j].id == board->signals[i].reverses)
				any_paired = mapping->reads_order[i] = mapping->reads_order[j] = true;
	}
	return any_paired;
}

static void
note_further_fields(Mapping *mapping)
{
	const Board *board = mapping->board;

	mapping->reads_every_user |= mapping_has(mapping, FIELD_ROW);
	mapping->reads_more = palloc(board->signal_count);
	for (int i = 0; i < board->signal_count; i++)
	{
		mapping->reads_order[i] &= mapping_has(mapping, FIELD_ORDER);
		mapping->reads_more[i] =
			mapping->reads_order[i] || mapping->reads_every_user || board->attribute_count > 0;
	}
}

static Member *
take_member(List **members, const char *key)
{
	ListCell *cell;

	foreach (cell, *members)
	{
		Member *member = lfirst(cell);

		if (strcmp(member->key, key) == 0)
		{
			*members = list_delete_cell(*members, cell);
			return member;
		}
	}
	return NULL;
}

static bool
is_null(const Member *member)
{
	return member != NULL && member->value.type == jbvNull;
}

/* A key whose value is null is as good as left out, except that it turns order off. */
static void
compile_fields(Mapping *mapping, List **members, bool dry_run)
{
	Layout *layout = &mapping->layout;
	bool any_paired = note_signals(mapping);

	for (FieldId id = 0; id < FIELD_COUNT; id++)
	{
		Member *member = take_member(members, field_keys[id].name);
		bool needed = true;

		if (id == FIELD_ORDER)
			needed = !is_null(member) && (any_paired || dry_run);
		else if (id == FIELD_USER)
			needed = mapping->reads_every_user || mapping_has(mapping, FIELD_ROW) ||
			         mapping_has(mapping, FIELD_ORDER);
		if (needed)
			mapping->fields[id] =
				field_compile(layout, &field_keys[id], is_null(member) ? NULL : member);
		if (id == FIELD_EVENTS && !mapping_has(mapping, id))
			layout->trees[SCOPE_EVENT] = layout->trees[SCOPE_MESSAGE];
	}
	if (mapping_has(mapping, FIELD_VERSION) && !mapping_has(mapping, FIELD_ROW))
		refuse("Give \"row\" too: the path of what the messages are versions of.",
		       "\"version\" of a mapping means nothing without \"row\"");
	note_further_fields(mapping);
}

/* Each element of an array at the root is a message, unless the mapping reads that array itself. */
static int
add_batch_slot(PathTree *tree)
{
	if (tree->root.loops != NULL || tree->root.elements != NULL)
		return path_tree_add_detached(tree)->slot;
	return path_tree_add_loop(tree, &tree->root, tree);
}

void
mapping_compile(Mapping *mapping, const Board *board, Jsonb *source, bool dry_run)
{
	if (source != NULL && !JB_ROOT_IS_OBJECT(source))
		refuse("For example: {\"item\": \"$.payload.sku\"}.", "a mapping must be a JSON object");

	List *members = source != NULL ? members_of(&source->root, NULL) : NIL;

	*mapping = (Mapping){.board = board,
	                     .layout.quoted = dry_run,
	                     .reads_every_user = dry_run,
	                     .time_format.zone = board->zone,
	                     .time_object = compile_time_object()};
	for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
		mapping->layout.trees[scope] =
			path_tree_create(scope == SCOPE_TIME_PART ? SMALL_TREE_STEPS : MAX_STEPS);
	compile_fields(mapping, &members, dry_run);
	for (Size i = 0; i < lengthof(option_keys); i++)
	{
		Member *member = take_member(&members, option_keys[i].name);

		if (member != NULL && !is_null(member))
			option_keys[i].compile(mapping, member);
	}
	if (members != NIL)
		refuse_key(((Member *) linitial(members))->key);
	add_signal_names(mapping);
	add_default_attributes(mapping);
	mapping->batch_slot = add_batch_slot(mapping->layout.trees[SCOPE_MESSAGE]);
}
