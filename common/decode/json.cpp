/*
 * The walk over simdjson's On-Demand iterator. It throws nothing, and holds nothing that needs a
 * destructor, so scratch_alloc may fail from within it.
 *
 * simdjson first indexes the whole text, with instructions that it picks at run time, and checks
 * its UTF-8 and its quotes. The walk then checks the structure. The spelling of a scalar is checked
 * only if a step leads to it. Recursion ends at JSON_MAX_DEPTH.
 */
#define SIMDJSON_EXCEPTIONS 0
#ifndef NDEBUG
#define NDEBUG
#endif

#include <simdjson.h>
#include <utility>

#include "common/decode/json.h"
#include "common/decode/json_tokens.h"

using namespace simdjson;

static_assert(JSON_PADDING >= SIMDJSON_PADDING, "simdjson reads past the end of its text");

namespace
{

constexpr size_t KEPT_CAPACITY = 1 << 18;

/*
 * Moves past a scalar. Left to itself, the iterator would take a string before a colon for a key,
 * and stray punctuation for a value.
 */
simdjson_inline bool
pass_scalar(ondemand::value &value, char first)
{
	if (simdjson_likely(first == '"'))
		return value.get_raw_json_string().error() == SUCCESS;
	return first != ',' && first != ':' && first != '}' && first != ']';
}

} // namespace

/* Functions that return bool return false if the text is not valid JSON. */
struct JsonParser
{
	ondemand::parser parser;
	ondemand::document document;
	ondemand::array_iterator documents;
	const char *text_end;
	const char *backslash; /* none lies between the last string that was read and this */

	/* These describe the document in hand. */
	Walk *walk;
	const char *document_end;
	JsonStatus failure;

	/* Most texts have few backslashes or none, so one search serves many strings. */
	simdjson_inline const char *backslash_from(const char *start)
	{
		if (backslash < start)
			find_backslash(start);
		return backslash;
	}

	simdjson_inline bool has_escape(std::string_view text)
	{
		return simdjson_unlikely(backslash < text.end()) &&
		       backslash_from(text.data()) < text.end();
	}

	void find_backslash(const char *from)
	{
		const void *found = memchr(from, '\\', text_end - from);

		backslash = found != nullptr ? static_cast<const char *>(found) : text_end;
	}

	simdjson_never_inline Value unescape(std::string_view text)
	{
		auto *room =
			static_cast<uint8_t *>(scratch_alloc(walk->scratch, text.size() + JSON_PADDING));
		ondemand::raw_json_string raw(reinterpret_cast<const uint8_t *>(text.data()));
		ValueKind kind =
			parser.unescape(raw, room).get(text) == SUCCESS ? KIND_STRING : KIND_BAD_ESCAPE;

		return {{text.data()}, uint32_t(text.size()), kind};
	}

	simdjson_inline Value scalar_of(std::string_view token)
	{
		while (simdjson_unlikely(is_space(token.back())))
			token.remove_suffix(1);
		if (token[0] != '"')
			return {{token.data()},
			        uint32_t(token.size()),
			        token[0] > '9' ? word_kind(token) : number_kind(token)};
		token = {token.data() + 1, token.size() - 2};
		if (has_escape(token))
			return unescape(token);
		return {{token.data()}, uint32_t(token.size()), token.empty() ? KIND_EMPTY : KIND_STRING};
	}

	/* A token reaches as far as the next one, which here may close an empty array. */
	static Value container_of(std::string_view token)
	{
		if (token[0] == '{')
			return {{token.data()}, 0, KIND_OBJECT};
		return {{token.data()}, 0, *token.end() == ']' ? KIND_EMPTY : KIND_ARRAY};
	}

	/* Passes over a value that no step leads to. */
	simdjson_inline bool skip(ondemand::value &value, std::string_view token, int depth)
	{
		if (simdjson_likely(token[0] == '"') || !opens_container(token[0]))
			return pass_scalar(value, token[0]);
		return skip_container(value, token[0], depth + 1);
	}

	template <typename Visit>
	simdjson_inline bool for_each_member(ondemand::value &value, Visit visit)
	{
		ondemand::object object;

		if (value.get_object().get(object) != SUCCESS)
			return false;
		for (auto member : object)
		{
			ondemand::field field;

			if (std::move(member).get(field) != SUCCESS || !visit(field))
				return false;
		}
		return true;
	}

	template <typename Visit>
	simdjson_inline bool for_each_element(ondemand::array &array, Visit visit)
	{
		for (auto each : array)
		{
			ondemand::value element;

			/* NOLINTNEXTLINE(performance-move-const-arg): get is only for rvalues */
			if (std::move(each).get(element) != SUCCESS || !visit(element))
				return false;
		}
		return true;
	}

	bool allows_depth(int depth)
	{
		if (simdjson_unlikely(depth > JSON_MAX_DEPTH))
			failure = JSON_TOO_DEEP;
		return depth <= JSON_MAX_DEPTH;
	}

	simdjson_never_inline bool skip_container(ondemand::value value, char bracket, int depth)
	{
		auto skip_value = [&](ondemand::value &inner)
		{ return skip(inner, inner.raw_json_token(), depth); };
		ondemand::array array;

		if (!allows_depth(depth))
			return false;
		if (bracket == '{')
			return for_each_member(value, [&](ondemand::field &field)
			                       { return skip_value(field.value()); });
		return value.get_array().get(array) == SUCCESS && for_each_element(array, skip_value);
	}

	/* Fills the slot of a step whose key has come a second time. */
	simdjson_never_inline void note_repeat(const Step *step, Value *row, Value again)
	{
		Value &first = row[step->slot];
		bool equal = first.kind == again.kind;

		if (first.kind == KIND_REPEATED_KEY)
			return;
		if (equal && (first.kind == KIND_ARRAY || first.kind == KIND_OBJECT))
			equal = containers_equal(first.text, again.text, document_end);
		else if (equal && first.kind != KIND_EMPTY)
			equal = std::string_view(first.text, first.length) ==
			        std::string_view(again.text, again.length);

		/* Keeping the later one means that no value is compared more than twice. */
		first = again;
		if (equal)
			return;
		first.kind = KIND_REPEATED_KEY;
		json_note_unfinished(walk, step, row);
	}

	/* Takes a value that a step leads to. Most are strings or integers that can be used just as
	 * they lie. */
	simdjson_inline bool take(ondemand::value &value, std::string_view token, const Step *step,
	                          Value *row, int depth)
	{
		Value &slot = row[step->slot];

		if (token[0] != '"' && slot.kind == KIND_MISSING && is_plain_integer(token))
		{
			slot = {{token.data()}, uint32_t(token.size()), KIND_INTEGER};
			return true;
		}
		if (simdjson_unlikely(token[0] != '"' || token.size() == 2 || token.back() != '"' ||
		                      backslash < token.end() || slot.kind != KIND_MISSING))
			return take_any(value, token, step, row, depth);
		slot = {{token.data() + 1}, uint32_t(token.size() - 2), KIND_STRING};
		if (step->leads_on && may_begin_json(token[1]))
			json_note_unfinished(walk, step, row);
		return pass_scalar(value, '"');
	}

	simdjson_never_inline bool take_any(ondemand::value value, std::string_view token,
	                                    const Step *step, Value *row, int depth)
	{
		bool is_container = opens_container(token[0]);
		Value found = is_container ? container_of(token) : scalar_of(token);

		if (simdjson_unlikely(row[step->slot].kind != KIND_MISSING))
		{
			note_repeat(step, row, found);
			return skip(value, token, depth);
		}
		row[step->slot] = found;
		if (is_container)
			return enter(value, token[0], step, row, depth + 1);
		if (found.kind != KIND_INTEGER && step->leads_on)
			json_note_unfinished(walk, step, row);
		return pass_scalar(value, token[0]);
	}

	simdjson_inline bool enter(ondemand::value &value, char bracket, const Step *step, Value *row,
	                           int depth)
	{
		if (bracket == '{' && step->buckets != nullptr)
			return walk_object(value, step, row, depth);
		if (bracket == '[' && (step->loops != nullptr || step->elements != nullptr))
			return walk_array(value, step, row, depth);
		return skip_container(value, bracket, depth);
	}

	/* The key reaches as far as its value, so it ends with a quote, a colon and perhaps spaces. */
	simdjson_inline const Step *step_of_key(const Step *parent, std::string_view key)
	{
		if ((parent->initials & initial_bit(key[0])) == 0)
			return nullptr;
		if (simdjson_unlikely(key.end()[-2] != '"' || backslash < key.end()))
			return step_of_any_key(parent, key);
		return step_member(parent, key.data(), key.size() - 2);
	}

	simdjson_never_inline const Step *step_of_any_key(const Step *parent, std::string_view key)
	{
		key = key.substr(0, key.rfind('"'));
		if (has_escape(key))
		{
			Value plain = unescape(key);

			key = {plain.text, plain.length};
		}
		return step_member(parent, key.data(), key.size());
	}

	simdjson_never_inline bool walk_object(ondemand::value value, const Step *parent, Value *row,
	                                       int depth)
	{
		auto visit = [&](ondemand::field &field)
		{
			std::string_view token = field.value().raw_json_token();
			const char *key = field.key().raw();
			const Step *step = step_of_key(parent, {key, size_t(token.data() - key)});

			return step != nullptr ? take(field.value(), token, step, row, depth)
			                       : skip(field.value(), token, depth);
		};

		return allows_depth(depth) && for_each_member(value, visit);
	}

	simdjson_inline bool run_loop(ondemand::array &array, const PathTree *tree, Value &result,
	                              int depth)
	{
		size_t bytes = tree->slot_count * sizeof(Value);
		Value *link = &result;
		auto visit = [&](ondemand::value &element)
		{
			std::string_view token = element.raw_json_token();

			if (++result.length > JSON_MAX_ROWS || (walk->bytes_left -= int64_t(bytes)) < 0)
				return skip(element, token, depth);

			auto *row = static_cast<Value *>(memset(scratch_alloc(walk->scratch, bytes), 0, bytes));

			link->row = row;
			link = &row[NEXT_ROW_SLOT];
			return take(element, token, &tree->root, row, depth);
		};

		result.kind = KIND_ARRAY;
		return for_each_element(array, visit);
	}

	bool take_elements(ondemand::array &array, const Step *next, Value *row, int depth)
	{
		uint32_t index = 0;
		auto visit = [&](ondemand::value &element)
		{
			std::string_view token = element.raw_json_token();

			if (next == nullptr || next->index != index++)
				return skip(element, token, depth);
			return take(element, token, std::exchange(next, next->sibling), row, depth);
		};

		return for_each_element(array, visit);
	}

	/*
	 * An array is read again only if a mapping uses it in two ways, as in $.items and $.items[0].
	 */
	simdjson_never_inline bool walk_array(ondemand::value value, const Step *step, Value *row,
	                                      int depth)
	{
		const char *first_backslash = backslash_from(value.raw_json_token().data());
		ondemand::array array;

		if (!allows_depth(depth) || value.get_array().get(array) != SUCCESS)
			return false;
		for (const Loop *loop = step->loops; loop != nullptr; loop = loop->next)
		{
			if (!run_loop(array, loop->tree, row[loop->slot], depth))
				return false;
			if (loop->next == nullptr && step->elements == nullptr)
				return true;
			if (array.reset().error() != SUCCESS)
				return false;
			backslash = first_backslash;
		}
		return take_elements(array, step->elements, row, depth);
	}

	simdjson_inline bool walk_document(const Step *step, Value *row, Value *root)
	{
		ondemand::value value;
		const char *reached;

		/* A first document that begins with a closing bracket has ended the array. */
		if (documents == ondemand::array_iterator() || (*documents).get(value) != SUCCESS)
			return false;

		std::string_view token = value.raw_json_token();

		if (opens_container(token[0]))
		{
			*root = container_of(token);
			if (!enter(value, token[0], step, row, 1))
				return false;
		}
		else if ((*root = scalar_of(token)).kind == KIND_BAD_TOKEN || !pass_scalar(value, token[0]))
			return false;
		++documents;
		return document.current_location().get(reached) == SUCCESS && reached == document_end;
	}
};

JsonParser *
json_parser_create(void)
{
	return new (std::nothrow) JsonParser();
}

void
json_parser_free(JsonParser *parser)
{
	delete parser;
}

void
json_parser_shrink(JsonParser *parser)
{
	if (parser->parser.capacity() > KEPT_CAPACITY)
		parser->parser = ondemand::parser();
}

JsonStatus
json_start(JsonParser *parser, const char *array, size_t length)
{
	error_code error =
		parser->parser.iterate(array, length, length + JSON_PADDING).get(parser->document);
	ondemand::array elements;

	if (error == MEMALLOC)
	{
		parser->parser = ondemand::parser();
		return JSON_NO_MEMORY;
	}
	if (error != SUCCESS || parser->document.get_array().get(elements) != SUCCESS ||
	    elements.begin().get(parser->documents) != SUCCESS)
		return error == UTF8_ERROR ? JSON_NOT_UTF8 : JSON_MALFORMED;
	parser->text_end = array + length;
	parser->find_backslash(array);
	return JSON_VALID;
}

JsonStatus
json_walk_next(JsonParser *parser, const char *following, Walk *walk, const Step *step, Value *row,
               Value *root)
{
	parser->walk = walk;
	parser->document_end = following;
	parser->failure = JSON_MALFORMED;
	return parser->walk_document(step, row, root) ? JSON_VALID : parser->failure;
}

void
json_note_unfinished(Walk *walk, const Step *step, Value *row)
{
	const Value &value = row[step->slot];

	if (step->leads_on &&
	    (value.kind == KIND_STRING ? may_begin_json(value.text[0]) : value.kind >= KIND_BAD_TOKEN))
		walk->unfinished = new (scratch_alloc(walk->scratch, sizeof(Unfinished)))
			Unfinished{step, row, walk->unfinished};
}

bool
json_is_utf8(const char *text, size_t length)
{
	return validate_utf8(text, length);
}
