/*
 * Checks a mapping and compiles it. The default format is the mapping with no keys.
 *
 * To add a key whose value is a path, add a FieldId and its row in field_keys, and read the field
 * in decoder.c. To add any other key, add a row to option_keys.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "common/base/decimal.h"
#include "common/decode/mapping.h"
#include "common/scoring/zone_data.h"

#define MAX_PATHS 32
#define MAX_TYPES 1000
#define HEADER_PREFIX "header:"

#define refuse(hint, ...)                                                                          \
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg(__VA_ARGS__),                  \
	        errhint("%s", hint))

#define PATH_HINT                                                                                  \
	"A path is $.a.b[0], @.a, header:name or key. Quote a name with dots or spaces: $.\"a.b\"."

typedef struct FieldKey
{
	const char *name;
	const char *default_paths[5];
	bool of_line;   /* @ is the line, if the event has items */
	Scope elements; /* the scope of an array's elements; left out if the field is never an array */
} FieldKey;

static const FieldKey field_keys[FIELD_COUNT] = {
	[FIELD_EVENTS] = {"events", {NULL}, .elements = SCOPE_EVENT},
	[FIELD_ID] = {"id", {"@.event_id", "@.eventId"}},
	[FIELD_TYPE] = {"type", {"@.type", "@.event_type", "@.eventType"}},
	[FIELD_AT] = {"at",
                  {"@.at", "@.occurred_at", "@.occurredAt", "@.timestamp"},
                  .elements = SCOPE_TIME_PART},
	[FIELD_USER] = {"user", {"@.user", "@.user_id", "@.userId"}},
	[FIELD_ITEMS] = {"items", {"@.items"}, .elements = SCOPE_LINE},
	[FIELD_ITEM] = {"item", {"@.item", "@.product_id", "@.productId"}, .of_line = true},
	[FIELD_PRICE] = {"price", {"@.price"}, .of_line = true},
	[FIELD_QUANTITY] = {"quantity", {"@.quantity"}, .of_line = true},
};

typedef struct Member
{
	char *key; /* NULL in an array */
	JsonbValue value;
} Member;

static List *
members_of(JsonbContainer *container)
{
	JsonbIterator *iterator = JsonbIteratorInit(container);
	JsonbIteratorToken token;
	Member next = {0};
	List *members = NIL;

	while ((token = JsonbIteratorNext(&iterator, &next.value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			next.key = pnstrdup(next.value.val.string.val, next.value.val.string.len);
		else if (token == WJB_VALUE || token == WJB_ELEM)
			members = lappend(members, memcpy(palloc(sizeof(Member)), &next, sizeof(Member)));
	}
	return members;
}

static List *
members_of_object(const Member *member, int limit, const char *hint)
{
	if (member->value.type != jbvBinary || !JsonContainerIsObject(member->value.val.binary.data))
		refuse(hint, "\"%s\" of a mapping must be an object", member->key);
	if (JsonContainerSize(member->value.val.binary.data) > (uint32) limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("\"%s\" of a mapping can have at most %d entries", member->key, limit));
	return members_of(member->value.val.binary.data);
}

static char *
string_of(const JsonbValue *value, const char *key, const char *hint)
{
	if (value->type != jbvString)
		refuse(hint, "\"%s\" of a mapping has a value that is not a string", key);
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static Text
in_utf8(const char *string)
{
	return text_of(pg_server_to_any(string, (int) strlen(string), PG_UTF8));
}

static const Signal *
signal_named(Mapping *mapping, const Board *board, const char *name)
{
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
compile_types(Mapping *mapping, const Board *board, const Member *types)
{
	const char *hint = "It maps your types to signals: {\"PRODUCT_VIEWED\": \"view\"}.";
	List *entries = members_of_object(types, MAX_TYPES, hint);
	ListCell *cell;

	mapping->types = type_table_create(list_length(entries) + board->signal_count);
	foreach (cell, entries)
	{
		Member *entry = lfirst(cell);
		const Signal *signal =
			signal_named(mapping, board, string_of(&entry->value, "types", hint));

		if (type_table_add(&mapping->types, in_utf8(entry->key), signal)->signal != signal)
			refuse("Types match ignoring case and surrounding spaces.",
			       "\"types\" of a mapping gives two signals for \"%s\"", entry->key);
	}
}

static void
compile_signal(Mapping *mapping, const Board *board, const Member *member)
{
	char *name = string_of(&member->value, "signal", "It names the signal of every event.");
	TypeTable alone = type_table_create(1);

	mapping->fixed_type =
		*type_table_add(&alone, in_utf8(name), signal_named(mapping, board, name));
}

static Step *
add_attachment(Mapping *mapping, Text name)
{
	Attachment *attachment = palloc(sizeof(Attachment));
	Step *step = path_tree_add_detached(mapping->trees[SCOPE_MESSAGE]);

	*attachment = (Attachment){name, step};
	mapping->attachments = lappend(mapping->attachments, attachment);
	mapping->reads_headers |= name.data != NULL;
	return step;
}

static Path
compile_path(Mapping *mapping, const char *spelling, const FieldKey *key, bool is_last)
{
	Text whole = in_utf8(spelling);
	Text steps = {whole.data + 1, whole.length - 1};
	Path path = {.spelling = spelling, .is_last = is_last, .from_event = spelling[0] == '@'};
	bool in_event = path.from_event && key->elements != SCOPE_EVENT; /* for events, @ is $ */
	PathTree *tree = mapping->trees[in_event ? SCOPE_EVENT : SCOPE_MESSAGE];
	PathTree *line = mapping->trees[SCOPE_LINE];
	int prefix = sizeof(HEADER_PREFIX) - 1;
	Step *step = NULL;

	if (spelling[0] == '$' || spelling[0] == '@')
		step = path_tree_add(tree, steps);
	else if (strcmp(spelling, "key") == 0)
		step = add_attachment(mapping, (Text){0});
	else if (strncmp(spelling, HEADER_PREFIX, prefix) == 0 && whole.length > prefix)
		step = add_attachment(mapping, text_of(whole.data + prefix));
	if (step == NULL)
		refuse(PATH_HINT, "malformed path \"%s\" for \"%s\" of a mapping", spelling, key->name);
	path.values[0] = path.values[1] = &tree->row[step->slot];
	if (key->of_line && path.from_event)
		path.values[1] = &line->row[path_tree_add(line, steps)->slot];
	if (key->elements != SCOPE_MESSAGE)
		path.elements = &tree->row[path_tree_add_loop(tree, step, mapping->trees[key->elements])];
	return path;
}

static List *
spellings_of(const Member *member)
{
	const char *hint = "Give a path, or a list of paths of which the first that is present counts.";
	List *spellings = NIL;
	ListCell *cell;

	if (member->value.type != jbvBinary || !JsonContainerIsArray(member->value.val.binary.data))
		return list_make1(string_of(&member->value, member->key, hint));

	uint32 count = JsonContainerSize(member->value.val.binary.data);

	if (count == 0 || count > MAX_PATHS)
		refuse(hint, "\"%s\" of a mapping must have from 1 to %d paths", member->key, MAX_PATHS);
	foreach (cell, members_of(member->value.val.binary.data))
		spellings =
			lappend(spellings, string_of(&((Member *) lfirst(cell))->value, member->key, hint));
	return spellings;
}

static void
compile_field(Mapping *mapping, FieldId id, const Member *member)
{
	const FieldKey *key = &field_keys[id];
	Field *field = &mapping->fields[id];
	List *spellings = member != NULL ? spellings_of(member) : NIL;
	ListCell *cell;

	for (int i = 0; member == NULL && key->default_paths[i] != NULL; i++)
		spellings = lappend(spellings, unconstify(char *, key->default_paths[i]));
	*field = (Field){.name = key->name,
	                 .paths = palloc(list_length(spellings) * sizeof(Path)),
	                 .written = member != NULL};
	foreach (cell, spellings)
		field->paths[field->count++] =
			compile_path(mapping, lfirst(cell), key, cell == list_last_cell(spellings));
}

static Text
wanted_value(const Member *entry, const char *hint)
{
	if (entry->value.type == jbvNumeric)
		return text_of(numeric_normalize(entry->value.val.numeric));
	if (entry->value.type == jbvBool)
		return text_of(entry->value.val.boolean ? "true" : "false");
	if (entry->value.type == jbvBinary)
		refuse(hint, "\"where\" of a mapping compares %s with an array or object", entry->key);
	if (entry->value.type == jbvNull || entry->value.val.string.len == 0)
		return (Text){0};
	return in_utf8(string_of(&entry->value, "where", hint));
}

static void
compile_conditions(Mapping *mapping, const Board *board, const Member *where)
{
	const char *hint = "It maps paths to the values they must have: {\"$.target\": \"PRODUCT\"}.";
	ListCell *cell;

	foreach (cell, members_of_object(where, MAX_PATHS, hint))
	{
		Member *entry = lfirst(cell);
		Condition *condition = palloc(sizeof(Condition));
		Path *path = palloc(sizeof(Path));

		*path = compile_path(mapping, entry->key, &(FieldKey){.name = "where"}, true);
		*condition = (Condition){.field = {"where", path, 1, true},
		                         .value = wanted_value(entry, hint),
		                         .reason = psprintf("where: %s does not match", entry->key)};
		mapping->conditions = lappend(mapping->conditions, condition);
	}
}

static void
compile_zone(Mapping *mapping, const Board *board, const Member *member)
{
	const char *hint = "Use an IANA name, such as Asia/Seoul or UTC.";
	char *name = string_of(&member->value, "timezone", hint);

	mapping->zone = iana_zone(text_of(name));
	if (mapping->zone == NULL)
		refuse(hint, "unknown time zone \"%s\" in a mapping", name);
}

static const struct
{
	const char *name;
	void (*compile)(Mapping *mapping, const Board *board, const Member *member);
} option_keys[] = {
	{"types", compile_types},
	{"signal", compile_signal},
	{"where", compile_conditions},
	{"timezone", compile_zone},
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
add_signal_names(Mapping *mapping, const Board *board)
{
	if (mapping->types.entries == NULL)
		mapping->types = type_table_create(board->signal_count);
	for (int i = 0; i < board->signal_count; i++)
		type_table_add(&mapping->types, in_utf8(board->signals[i].name), &board->signals[i]);
}

/* Takes a member out of the list. One whose value is null is as good as left out. */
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
			return member->value.type != jbvNull ? member : NULL;
		}
	}
	return NULL;
}

void
mapping_compile(Mapping *mapping, const Board *board, Jsonb *source)
{
	if (source != NULL && !JB_ROOT_IS_OBJECT(source))
		refuse("For example: {\"item\": \"$.payload.sku\"}.", "a mapping must be a JSON object");

	List *members = source != NULL ? members_of(&source->root) : NIL;
	Member *events = take_member(&members, field_keys[FIELD_EVENTS].name);

	*mapping = (Mapping){.zone = board->zone};
	for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
		mapping->trees[scope] = path_tree_create((FIELD_COUNT + 1) * MAX_PATHS);

	compile_field(mapping, FIELD_EVENTS, events);
	if (events == NULL)
		mapping->trees[SCOPE_EVENT] = mapping->trees[SCOPE_MESSAGE];
	for (FieldId id = FIELD_EVENTS + 1; id < FIELD_COUNT; id++)
		compile_field(mapping, id, take_member(&members, field_keys[id].name));
	for (Size i = 0; i < lengthof(option_keys); i++)
	{
		Member *member = take_member(&members, option_keys[i].name);

		if (member != NULL)
			option_keys[i].compile(mapping, board, member);
	}
	if (members != NIL)
		refuse_key(((Member *) linitial(members))->key);
	add_signal_names(mapping, board);
}
