/* Compiles conditions, and tries them on events and lines. */
#include "postgres.h"

#include "common/decode/condition.h"

typedef struct Condition
{
	Field field;
	ValueList wanted;
	bool wants_absence;
	bool negated;
	const char *reason;
} Condition;

static Condition *
compile_condition(Layout *layout, const FieldKey *key, const Member *entry, const ValueList *nulls)
{
	const char *hint = "A path's condition is a value, a list of values, or {\"not\": either}.";
	Member value = {key->name, entry->value};
	const Member *negated = member_wrapped_in(&value, "not");
	Condition *condition = palloc(sizeof(Condition));

	*condition = (Condition){.field = field_compile_path(layout, key, entry->key),
	                         .wanted = value_list_compile(negated != NULL ? negated : &value, hint),
	                         .negated = negated != NULL,
	                         .reason = psprintf("%s: %s does not match", key->name, entry->key)};
	for (int i = 0; i < condition->wanted.count; i++)
		condition->wants_absence |= condition->wanted.values[i].data == NULL ||
		                            value_list_has(nulls, condition->wanted.values[i]);
	return condition;
}

List *
conditions_compile(Layout *layout, const Member *where, bool of_line, const ValueList *nulls)
{
	const char *hint = "It maps paths to the values they must have: {\"$.target\": \"PRODUCT\"}.";

	FieldKey key = {.name = where->key, .of_line = of_line};
	List *conditions = NIL;
	ListCell *cell;

	foreach (cell, members_of_object(where, MAX_PATHS, hint))
		conditions = lappend(conditions, compile_condition(layout, &key, lfirst(cell), nulls));
	return conditions;
}

static bool
holds(FieldReader *reader, const Condition *condition, const Value *value)
{
	if (value == NULL)
		return condition->wants_absence != condition->negated;

	Text text = value_as_text(reader, value);

	return (text.data != NULL && value_list_has(&condition->wanted, text)) != condition->negated;
}

const char *
conditions_check(FieldReader *reader, const List *conditions, Subject subject, bool *excluded)
{
	const char *unreadable = NULL;
	ListCell *cell;

	foreach (cell, conditions)
	{
		const Condition *condition = lfirst(cell);

		if (subject == SUBJECT_MESSAGE && condition->field.paths->from_event)
			continue;

		Found found = look_up(reader, &condition->field, subject == SUBJECT_LINE);

		if (found.value != NULL && value_is_faulty(found.value))
			unreadable = reason_not_text(reader, found);
		else if (!holds(reader, condition, found.value))
		{
			*excluded = true;
			return condition->reason;
		}
	}
	return unreadable;
}
