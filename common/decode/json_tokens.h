/* Tells what a token of JSON is by its spelling. This header is C++, for json.cpp alone. */
#ifndef RANKING_JSON_TOKENS_H
#define RANKING_JSON_TOKENS_H

#include <string_view>

#include "common/decode/value.h"

inline bool
is_space(char c)
{
	return static_cast<unsigned char>(c) <= ' ' &&
	       (c == ' ' || c == '\n' || c == '\r' || c == '\t');
}

inline bool
skip_digits(const char *&at)
{
	const char *start = at;

	for (int count = 8; count == 8; at += count)
		count = leading_digits(word_at(at));
	return at != start;
}

/* Whether it is a positive whole number, with no space after it. */
inline __attribute__((always_inline)) bool
is_plain_integer(std::string_view token)
{
	const char *at = token.data();

	return *at >= '1' && *at <= '9' && skip_digits(at) && at == token.end();
}

/* simdjson would refuse numbers that fit no machine type, so the grammar is checked here. */
inline __attribute__((always_inline)) ValueKind
number_kind(std::string_view token)
{
	const char *at = token.data() + (token[0] == '-');
	const char *end = token.data() + token.size();

	if (*at == '0')
		at++;
	else if (!skip_digits(at))
		return KIND_BAD_TOKEN;
	if (at == end)
		return token == "-0" ? KIND_NUMBER : KIND_INTEGER;
	if (*at == '.' && !skip_digits(++at))
		return KIND_BAD_TOKEN;
	if (*at == 'e' || *at == 'E')
	{
		at += at[1] == '+' || at[1] == '-' ? 2 : 1;
		if (!skip_digits(at))
			return KIND_BAD_TOKEN;
	}
	return at == end ? KIND_NUMBER : KIND_BAD_TOKEN;
}

inline ValueKind
word_kind(std::string_view token)
{
	if (token == "true" || token == "false")
		return KIND_BOOLEAN;
	return token == "null" || token == "NaN" ? KIND_EMPTY : KIND_BAD_TOKEN;
}

inline bool
opens_container(char c)
{
	return c == '{' || c == '[';
}

inline bool
may_begin_json(char c)
{
	return opens_container(c) || c == '"' || c == '\xef' || static_cast<unsigned char>(c) <= ' ';
}

/* Whether two arrays or objects are written alike but for spaces. The first is the earlier. */
inline bool
containers_equal(const char *first, const char *second, const char *end)
{
	bool in_string = false;
	bool escaped = false;
	int depth = 0;

	do
	{
		while (!in_string && first < end && is_space(*first))
			first++;
		while (!in_string && second < end && is_space(*second))
			second++;
		if (first == end || second == end || *first != *second)
			return false;
		in_string ^= *first == '"' && !escaped;
		escaped = *first == '\\' && !escaped;
		if (!in_string)
			depth += opens_container(*first) - (*first == '}' || *first == ']');
		first++;
		second++;
	} while (depth > 0);
	return true;
}

#endif
