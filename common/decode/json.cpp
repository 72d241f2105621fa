/*
 * The adapter to simdjson. It calls nothing of PostgreSQL's and throws nothing.
 *
 * The On-Demand API is used because it alone gives numbers as they were written. It checks only
 * what is visited, so every value is. Its indexing stage picks the CPU's instructions at run time.
 */
#define SIMDJSON_EXCEPTIONS 0
#ifndef NDEBUG
#define NDEBUG
#endif

#include <cstring>
#include <simdjson.h>

#include "common/decode/json.h"

namespace
{

using namespace simdjson;

static_assert(JSON_PADDING > SIMDJSON_PADDING, "the closing bracket and simdjson's padding");

/* A parser that has grown past this is freed after use. */
constexpr size_t KEPT_CAPACITY = 1 << 20;

inline bool
is_space(char c)
{
	return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
}

inline bool
skip_digits(const char *&at)
{
	const char *start = at;

	while (*at >= '0' && *at <= '9')
		at++;
	return at != start;
}

/* simdjson would refuse numbers that fit no machine type, so the grammar is checked here. */
inline JsonKind
number_kind(std::string_view token)
{
	const char *at = token.data() + (token[0] == '-');
	const char *end = token.data() + token.size();

	if (*at == '0')
		at++;
	else if (!skip_digits(at))
		return JSON_MALFORMED_VALUE;
	if (at == end)
		return token == "-0" ? JSON_NUMBER : JSON_INTEGER;
	if (*at == '.' && !skip_digits(++at))
		return JSON_MALFORMED_VALUE;
	if (*at == 'e' || *at == 'E')
	{
		at += at[1] == '+' || at[1] == '-' ? 2 : 1;
		if (!skip_digits(at))
			return JSON_MALFORMED_VALUE;
	}
	return at == end ? JSON_NUMBER : JSON_MALFORMED_VALUE;
}

bool
escapes_are_well_formed(std::string_view text)
{
	for (size_t at = text.find('\\'); at != text.npos; at = text.find('\\', at + 2))
	{
		std::string_view code = text.substr(at + 2, 4);

		if (text[at + 1] != 'u'
		        ? std::string_view("\"\\/bfnrt").find(text[at + 1]) == text.npos
		        : code.size() < 4 || code.find_first_not_of("0123456789abcdefABCDEF") != code.npos)
			return false;
	}
	return true;
}

/* Most documents have no backslash at all, and get a walker that never looks for one. */
template <bool HasEscapes> struct Walker
{
	JsonNode *next;
	JsonStatus failure = JSON_MALFORMED;

	static bool is_escaped(std::string_view text)
	{
		return HasEscapes && text.find('\\') != text.npos;
	}

	/*
	 * Half a surrogate pair is valid JSON, left by producers that cut text short. It spoils only
	 * its own string, which is then left as it was.
	 */
	static bool unescape(std::string_view &text, simdjson_result<std::string_view> result)
	{
		std::string_view plain;

		if (std::move(result).get(plain) != SUCCESS)
			return false;
		memcpy(const_cast<char *>(text.data()), plain.data(), plain.size());
		text = {text.data(), plain.size()};
		return true;
	}

	simdjson_inline bool add(ondemand::value &value, std::string_view key, int depth)
	{
		std::string_view token = value.raw_json_token();
		JsonNode *node = next;
		JsonKind kind = JSON_STRING;
		const char *following = token.data() + token.size();

		if (token[0] == '{' || token[0] == '[')
			return add_container(value, token.data(), key, depth + 1);
		while (is_space(token.back()))
			token.remove_suffix(1);
		if (token[0] == '"')
		{
			/* The iterator would take this for a key, and skip what follows unchecked. */
			if (*following == ':')
				return false;
			token = {token.data() + 1, token.size() - 2};
			if (is_escaped(token) && !unescape(token, value.get_string()))
			{
				if (!escapes_are_well_formed(token))
					return false;
				kind = JSON_HALF_PAIR;
			}
		}
		else if (token == "true" || token == "false")
			kind = JSON_BOOLEAN;
		else if (token == "null")
			kind = JSON_NULL;
		else if ((kind = number_kind(token)) == JSON_MALFORMED_VALUE)
			return false;
		next++;
		fill(node, kind, token.data(), token.size(), key);
		return true;
	}

	simdjson_inline void fill(JsonNode *node, JsonKind kind, const char *text, size_t length,
	                          std::string_view key)
	{
		*node = {text,
		         nullptr,
		         uint32_t(length),
		         uint32_t(key.size()),
		         uint32_t(uintptr_t(text) - uintptr_t(key.data())),
		         uint32_t(next - node),
		         kind};
	}

	bool add_container(ondemand::value value, const char *text, std::string_view key, int depth)
	{
		JsonNode *node = next++;
		size_t count = 0;

		if (depth > JSON_MAX_DEPTH)
		{
			failure = JSON_TOO_DEEP;
			return false;
		}
		if (!(*text == '{' ? add_members(value, depth, count) : add_elements(value, depth, count)))
			return false;
		fill(node, *text == '{' ? JSON_OBJECT : JSON_ARRAY, text, count, key);
		return true;
	}

	simdjson_inline bool add_members(ondemand::value &value, int depth, size_t &count)
	{
		ondemand::object object;

		if (value.get_object().get(object) != SUCCESS)
			return false;
		for (auto member : object)
		{
			ondemand::field field;

			if (std::move(member).get(field) != SUCCESS)
				return false;

			const char *start = field.key().raw();
			const char *end = field.value().raw_json_token().data() - 2;

			while (*end != '"')
				end--;

			std::string_view key(start, end - start);

			if (is_escaped(key) && !unescape(key, field.unescaped_key()) &&
			    !escapes_are_well_formed(key))
				return false;
			if (!add(field.value(), key, depth))
				return false;
			count++;
		}
		return true;
	}

	simdjson_inline bool add_elements(ondemand::value &value, int depth, size_t &count)
	{
		ondemand::array array;

		if (value.get_array().get(array) != SUCCESS)
			return false;
		for (auto each : array)
		{
			ondemand::value element;

			/* NOLINTNEXTLINE(performance-move-const-arg): get is only for rvalues */
			if (std::move(each).get(element) != SUCCESS || !add(element, {}, depth))
				return false;
			count++;
		}
		return true;
	}

	JsonStatus walk(ondemand::document &document)
	{
		ondemand::value wrapper;
		size_t count = 0;

		if (document.get_value().get(wrapper) != SUCCESS || !add_elements(wrapper, 0, count))
			return failure;
		return count == 1 && document.current_location().error() == OUT_OF_BOUNDS ? JSON_VALID
		                                                                          : JSON_MALFORMED;
	}
};

JsonStatus
parse_with(ondemand::parser &parser, char *text, size_t length, JsonNode *nodes)
{
	bool has_escapes = memchr(text, '\\', length) != nullptr;
	ondemand::document document;

	/* Inside brackets, a scalar at the root is a value like any other. */
	text[-1] = '[';
	text[length] = ']';
	memset(text + length + 1, ' ', SIMDJSON_PADDING);
	switch (parser.iterate(text - 1, length + 2, length + 2 + SIMDJSON_PADDING).get(document))
	{
		case SUCCESS:
			return has_escapes ? Walker<true>{nodes}.walk(document)
			                   : Walker<false>{nodes}.walk(document);
		case UTF8_ERROR:
			return JSON_NOT_UTF8;
		case MEMALLOC:
			return JSON_NO_MEMORY;
		default:
			return JSON_MALFORMED;
	}
}

} // namespace

JsonStatus
json_parse(char *text, size_t length, JsonNode *nodes)
{
	static thread_local ondemand::parser parser;
	JsonStatus status = parse_with(parser, text, length, nodes);

	if (length > KEPT_CAPACITY || status == JSON_NO_MEMORY)
		parser = ondemand::parser();
	return status;
}
