/* Compiles the paths of a field, and adds their steps to the mapping's trees. */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "common/decode/field.h"
#include "common/decode/path.h"

#define MAX_PARTS 8
#define HEADER_PREFIX "header:"

#define PATH_HINT                                                                                  \
	"A path is $.a.b[0], @.a, header:name or key. Quote a name with dots or spaces: $.\"a.b\"."
#define LIST_HINT                                                                                  \
	"Give a path, or a list of paths of which the first that is present counts. "                  \
	"For id, row, order and item, {\"all\": [paths]} takes the values together."

static Step *
add_attachment(Layout *layout, Text name)
{
	Attachment *attachment = palloc(sizeof(Attachment));
	Step *step = path_tree_add_detached(layout->trees[SCOPE_MESSAGE]);

	*attachment = (Attachment){name, step};
	layout->attachments = lappend(layout->attachments, attachment);
	layout->reads_headers |= name.data != NULL;
	return step;
}

static Path
compile_path(Layout *layout, const FieldKey *key, const char *spelling)
{
	Text whole = in_utf8(spelling);
	Text steps = {whole.data + 1, whole.length - 1};
	Path path = {.spelling = spelling, .from_event = spelling[0] == '@'};
	bool in_event = path.from_event && key->elements != SCOPE_EVENT; /* for events, @ is $ */
	PathTree *tree = layout->trees[in_event ? SCOPE_EVENT : SCOPE_MESSAGE];
	PathTree *line = layout->trees[SCOPE_LINE];
	int prefix = sizeof(HEADER_PREFIX) - 1;
	Step *step = NULL;

	if (spelling[0] == '$' || spelling[0] == '@')
		step = path_tree_add(tree, steps);
	else if (strcmp(spelling, "key") == 0)
		step = add_attachment(layout, (Text){0});
	else if (strncmp(spelling, HEADER_PREFIX, prefix) == 0 && whole.length > prefix)
		step = add_attachment(layout, text_of(whole.data + prefix));
	if (step == NULL)
		refuse(PATH_HINT, "malformed path \"%s\" for \"%s\" of a mapping", spelling, key->name);
	path.last_name = (Text){step->name, (int) step->name_length};
	path.values[0] = path.values[1] = &tree->row[step->slot];
	if (key->of_line && path.from_event)
		path.values[1] = &line->row[path_tree_add(line, steps)->slot];
	if (key->elements != SCOPE_MESSAGE)
		path.elements = &tree->row[path_tree_add_loop(tree, step, layout->trees[key->elements])];
	return path;
}

static Path
compile_combination(Layout *layout, const FieldKey *key, const Member *all)
{
	List *parts = members_of_list(all, MAX_PARTS, LIST_HINT);
	Path path = {.parts = palloc(list_length(parts) * sizeof(Field))};
	FieldKey part_key = {.name = key->name, .of_line = key->of_line};
	StringInfoData spelling;
	ListCell *cell;

	initStringInfo(&spelling);
	foreach (cell, parts)
	{
		Field *part = &path.parts[path.part_count++];

		*part = field_compile(layout, &part_key, lfirst(cell));
		appendStringInfo(&spelling, "%s%s", part == path.parts ? "all of " : " and ",
		                 part->paths->spelling);
	}
	path.spelling = spelling.data;
	layout->combines = true;
	return path;
}

static Field
empty_field(const Layout *layout, const FieldKey *key, int most_paths)
{
	return (Field){.name = key->name,
	               .paths = palloc(most_paths * sizeof(Path)),
	               .quoted = layout->quoted,
	               .numeric = key->numeric};
}

static Field
default_field(Layout *layout, const FieldKey *key)
{
	Field field = empty_field(layout, key, lengthof(key->default_paths));

	for (; key->default_paths[field.count] != NULL; field.count++)
		field.paths[field.count] = compile_path(layout, key, key->default_paths[field.count]);
	return field;
}

static Field
written_field(Layout *layout, const FieldKey *key, const Member *member)
{
	List *choices = members_of_list(member, MAX_PATHS, LIST_HINT);
	Field field = empty_field(layout, key, list_length(choices));
	ListCell *cell;

	field.written = true;
	foreach (cell, choices)
	{
		const Member *all = key->may_combine ? member_wrapped_in(lfirst(cell), "all") : NULL;
		Path *path = &field.paths[field.count++];

		if (all != NULL)
			*path = compile_combination(layout, key, all);
		else
		{
			*path = compile_path(layout, key, member_string(lfirst(cell), LIST_HINT));
			layout->written_paths = lappend(layout->written_paths, path);
		}
	}
	return field;
}

Field
field_compile(Layout *layout, const FieldKey *key, const Member *member)
{
	Field field = member != NULL ? written_field(layout, key, member) : default_field(layout, key);

	if (field.count > 0)
		field.paths[field.count - 1].is_last = true;
	return field;
}

bool
field_reads_event(const Field *field)
{
	for (const Path *path = field->paths; path < field->paths + field->count; path++)
	{
		if (path->from_event)
			return true;
		for (int i = 0; i < path->part_count; i++)
			if (field_reads_event(&path->parts[i]))
				return true;
	}
	return false;
}

Field
field_compile_path(Layout *layout, const FieldKey *key, const char *spelling)
{
	Member member = {key->name, {.type = jbvString}};

	member.value.val.string.val = unconstify(char *, spelling);
	member.value.val.string.len = (int) strlen(spelling);
	return field_compile(layout, key, &member);
}
