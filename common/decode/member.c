/* Takes a mapping's jsonb apart. */
#include "postgres.h"

#include "utils/builtins.h"

#include "common/decode/member.h"

List *
members_of(JsonbContainer *container, const char *key)
{
	JsonbIterator *iterator = JsonbIteratorInit(container);
	JsonbIteratorToken token;
	Member next = {.key = key};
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

static bool
is_object(const Member *member)
{
	return member->value.type == jbvBinary && JsonContainerIsObject(member->value.val.binary.data);
}

List *
members_of_object(const Member *member, int limit, const char *hint)
{
	if (!is_object(member))
		refuse(hint, "\"%s\" of a mapping must be an object", member->key);
	if (JsonContainerSize(member->value.val.binary.data) > (uint32) limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("\"%s\" of a mapping can have at most %d entries", member->key, limit));
	return members_of(member->value.val.binary.data, NULL);
}

List *
members_of_list(const Member *member, int limit, const char *hint)
{
	if (member->value.type != jbvBinary || is_object(member))
		return list_make1(unconstify(Member *, member));

	uint32 count = JsonContainerSize(member->value.val.binary.data);

	if (count == 0 || count > (uint32) limit)
		refuse(hint, "a list for \"%s\" of a mapping must have from 1 to %d entries", member->key,
		       limit);
	return members_of(member->value.val.binary.data, member->key);
}

Member *
member_wrapped_in(const Member *member, const char *key)
{
	if (!is_object(member) || JsonContainerSize(member->value.val.binary.data) != 1)
		return NULL;

	Member *inner = linitial(members_of(member->value.val.binary.data, NULL));

	if (strcmp(inner->key, key) != 0)
		return NULL;
	inner->key = member->key;
	return inner;
}

char *
member_string(const Member *member, const char *hint)
{
	if (member->value.type != jbvString)
		refuse(hint, "\"%s\" of a mapping has a value that is not a string", member->key);
	return pnstrdup(member->value.val.string.val, member->value.val.string.len);
}

Text
member_scalar(const Member *member, const char *hint)
{
	if (member->value.type == jbvNumeric)
		return text_of(numeric_normalize(member->value.val.numeric));
	if (member->value.type == jbvBool)
		return text_of(member->value.val.boolean ? "true" : "false");
	if (member->value.type == jbvBinary)
		refuse(hint, "\"%s\" of a mapping has an array or object in place of a value", member->key);
	if (member->value.type == jbvNull || member->value.val.string.len == 0)
		return (Text){0};
	return in_utf8(member_string(member, hint));
}
