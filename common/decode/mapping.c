/* Checks a mapping and compiles it. The default format is the mapping with no keys. */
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

static const struct
{
	const char *name;
	const char *paths[5];
} defaults[FIELD_COUNT] = {
	[FIELD_EVENTS] = {"events", {NULL}},
	[FIELD_ID] = {"id", {"@.event_id", "@.eventId"}},
	[FIELD_TYPE] = {"type", {"@.type", "@.event_type", "@.eventType"}},
	[FIELD_AT] = {"at", {"@.at", "@.occurred_at", "@.occurredAt", "@.timestamp"}},
	[FIELD_USER] = {"user", {"@.user", "@.user_id", "@.userId"}},
	[FIELD_ITEMS] = {"items", {"@.items"}},
	[FIELD_ITEM] = {"item", {"@.item", "@.product_id", "@.productId"}},
	[FIELD_PRICE] = {"price", {"@.price"}},
	[FIELD_QUANTITY] = {"quantity", {"@.quantity"}},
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

static inline const TypeName *
find_type(const TypeName *types, int count, Text type)
{
	type = text_trim(type);
	for (const TypeName *known = types; known < types + count; known++)
	{
		int i = 0;

		if (known->name.length != type.length)
			continue;
		while (i < type.length && known->name.data[i] == lower_case(type.data[i]))
			i++;
		if (i == type.length)
			return known;
	}
	return NULL;
}

const Signal *
mapping_signal(const Mapping *mapping, Text type)
{
	const TypeName *known = find_type(mapping->types, mapping->type_count, type);

	return known != NULL ? known->signal : NULL;
}

static TypeName
type_name(const char *name, const Signal *signal)
{
	Text trimmed = text_trim(in_utf8(name));
	char *folded = pnstrdup(trimmed.data, trimmed.length);

	for (char *c = folded; *c != '\0'; c++)
		*c = lower_case(*c);
	return (TypeName){text_of(folded), signal};
}

static const Signal *
signal_named(Mapping *mapping, const Board *board, const char *name)
{
	Text wanted = type_name(name, NULL).name;

	for (int i = 0; i < board->signal_count; i++)
		if (text_equal(wanted, in_utf8(board->signals[i].name)))
			return &board->signals[i];
	mapping->unknown_signal = name;
	return NULL;
}

/* The user's names come first, so that they can take a signal's own name for another. */
static void
compile_types(Mapping *mapping, const Board *board, const Member *types)
{
	const char *hint = "It maps your types to signals: {\"PRODUCT_VIEWED\": \"view\"}.";
	List *entries = types != NULL ? members_of_object(types, MAX_TYPES, hint) : NIL;
	ListCell *cell;

	mapping->types = palloc((list_length(entries) + board->signal_count + 1) * sizeof(TypeName));
	foreach (cell, entries)
	{
		Member *entry = lfirst(cell);
		TypeName type = type_name(
			entry->key, signal_named(mapping, board, string_of(&entry->value, "types", hint)));
		const TypeName *earlier = find_type(mapping->types, mapping->type_count, type.name);

		if (earlier != NULL && earlier->signal != type.signal)
			refuse("Types match ignoring case and surrounding spaces.",
			       "\"types\" of a mapping gives two signals for \"%s\"", entry->key);
		mapping->types[mapping->type_count++] = type;
	}
	for (int i = 0; i < board->signal_count; i++)
		mapping->types[mapping->type_count++] =
			type_name(board->signals[i].name, &board->signals[i]);
}

/* The signal stands in for the type, and for all that the mapping says of types. */
static void
compile_signal(Mapping *mapping, const Board *board, const Member *member)
{
	char *name = string_of(&member->value, "signal", "It names the signal of every event.");

	mapping->types[0] = type_name(name, signal_named(mapping, board, name));
	mapping->type_count = 1;
	mapping->signal = mapping->types[0].name;
}

static JsonNode **
add_attachment(Mapping *mapping, Text name)
{
	Attachment *attachment = palloc0(sizeof(Attachment));

	attachment->name = name;
	mapping->attachments = lappend(mapping->attachments, attachment);
	mapping->reads_headers |= name.data != NULL;
	return &attachment->found;
}

static Path
compile_path(Mapping *mapping, const char *spelling, const char *key, bool of_line)
{
	Text whole = in_utf8(spelling);
	Text steps = {whole.data + 1, whole.length - 1};
	Path path = {.spelling = spelling, .from_event = spelling[0] == '@'};
	int prefix = sizeof(HEADER_PREFIX) - 1;

	if (spelling[0] == '$' || spelling[0] == '@')
		path.found[0] = path_tree_add(path.from_event ? mapping->event : mapping->message, steps);
	else if (strcmp(spelling, "key") == 0)
		path.found[0] = add_attachment(mapping, (Text){0});
	else if (strncmp(spelling, HEADER_PREFIX, prefix) == 0 && whole.length > prefix)
		path.found[0] = add_attachment(mapping, text_of(whole.data + prefix));
	if (path.found[0] == NULL)
		refuse(PATH_HINT, "malformed path \"%s\" for \"%s\" of a mapping", spelling, key);
	path.found[1] =
		of_line && path.from_event ? path_tree_add(mapping->line, steps) : path.found[0];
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
	Field *field = &mapping->fields[id];
	List *spellings = member != NULL ? spellings_of(member) : NIL;
	ListCell *cell;

	for (int i = 0; member == NULL && defaults[id].paths[i] != NULL; i++)
		spellings = lappend(spellings, unconstify(char *, defaults[id].paths[i]));
	*field = (Field){.name = defaults[id].name,
	                 .paths = palloc(list_length(spellings) * sizeof(Path)),
	                 .written = member != NULL};
	foreach (cell, spellings)
		field->paths[field->count++] =
			compile_path(mapping, lfirst(cell), field->name, id >= FIELD_ITEM);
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
compile_conditions(Mapping *mapping, const Member *where)
{
	const char *hint = "It maps paths to the values they must have: {\"$.target\": \"PRODUCT\"}.";
	ListCell *cell;

	foreach (cell, members_of_object(where, MAX_PATHS, hint))
	{
		Member *entry = lfirst(cell);
		Condition *condition = palloc(sizeof(Condition));
		Path *path = palloc(sizeof(Path));

		*path = compile_path(mapping, entry->key, "where", false);
		*condition = (Condition){.field = {"where", path, 1, true},
		                         .value = wanted_value(entry, hint),
		                         .reason = psprintf("where: %s does not match", entry->key)};
		mapping->conditions = lappend(mapping->conditions, condition);
	}
}

static const Zone *
compile_zone(const Member *member)
{
	const char *hint = "Use an IANA name, such as Asia/Seoul or UTC.";
	char *name = string_of(&member->value, "timezone", hint);
	const Zone *zone = iana_zone(text_of(name));

	if (zone == NULL)
		refuse(hint, "unknown time zone \"%s\" in a mapping", name);
	return zone;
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
	Member *member;

	*mapping =
		(Mapping){.message = path_tree_create(), .line = path_tree_create(), .zone = board->zone};
	mapping->event = mapping->message;
	for (FieldId id = 0; id < FIELD_COUNT; id++)
	{
		compile_field(mapping, id, take_member(&members, defaults[id].name));
		if (id == FIELD_EVENTS && mapping->fields[id].written)
			mapping->event = path_tree_create();
	}
	compile_types(mapping, board, take_member(&members, "types"));
	if ((member = take_member(&members, "signal")) != NULL)
		compile_signal(mapping, board, member);
	if ((member = take_member(&members, "where")) != NULL)
		compile_conditions(mapping, member);
	if ((member = take_member(&members, "timezone")) != NULL)
		mapping->zone = compile_zone(member);
	if (members != NIL)
		refuse("The keys are events, id, type, types, signal, where, at, timezone, user, items, "
		       "item, price and quantity.",
		       "unknown key \"%s\" in a mapping", ((Member *) linitial(members))->key);
}
