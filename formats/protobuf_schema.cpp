/*
 * Compiles a Protobuf schema. libprotobuf parses and checks it, and its descriptors are then copied
 * into the structs of schema.h. A fault is thrown, and caught in protobuf_compile.
 */
#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <stdexcept>
#include <string_view>

#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format.h>

#include "formats/compile.h"

using namespace google::protobuf;
using internal::WireFormatLite;
using std::string;

/* Version 22 renamed the functions that take errors. */
#if GOOGLE_PROTOBUF_VERSION >= 4022000
#define ON_ERROR RecordError
using ErrorText = absl::string_view;
#else
#define ON_ERROR AddError
using ErrorText = const string &;
#endif

namespace
{

constexpr int MAX_BRACKETS = 30;
constexpr size_t MAX_NAME_BYTES = 500;
constexpr const char *MAIN_FILE = "(schema)";

/* Registries take these imports for granted, though libprotobuf does not have them. */
const SchemaPart known_files[] = {
	{"confluent/type/decimal.proto",
     "package confluent.type;"
     "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }"},
	{"google/type/decimal.proto", "package google.type; message Decimal { string value = 1; }"},
	{"google/type/money.proto",
     "package google.type;"
     "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"},
	{"google/type/date.proto",
     "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"},
};

struct KnownType
{
	const char *name;
	const char *fields; /* their types, in order of number */
	ProtoForm form;
};

const KnownType known_types[] = {
	{"google.protobuf.Timestamp", "int64 int32 ", FORM_TIMESTAMP},
	{"google.protobuf.Duration", "int64 int32 ", FORM_DURATION},
	{"google.protobuf.Any", "string bytes ", FORM_ANY},
	{"google.protobuf.Value", "enum double string bool message message ", FORM_VALUE},
	{"google.type.Decimal", "string ", FORM_WRAPPER},
	{"google.type.Money", "string int64 int32 ", FORM_MONEY},
	{"google.type.Date", "int32 int32 int32 ", FORM_DATE},
	{"confluent.type.Decimal", "bytes uint32 int32 ", FORM_DECIMAL},
};

bool
starts_with(std::string_view text, const char *prefix)
{
	return text.rfind(prefix, 0) == 0;
}

template <typename T>
T *
allocate(size_t count)
{
	void *memory = compile_alloc(count * sizeof(T));

	if (memory == nullptr)
		throw std::bad_alloc();
	return static_cast<T *>(memory);
}

Literal
literal_of(const string &json)
{
	char *copy = allocate<char>(json.size() + LITERAL_PADDING);

	json.copy(copy, json.size());
	return {copy, int(json.size())};
}

/* libprotobuf has checked that a name needs no escapes. */
template <typename Name>
string
in_quotes(const Name &name)
{
	return '"' + string(name) + '"';
}

struct SyntaxErrors : io::ErrorCollector
{
	string first;

	void ON_ERROR(int line, io::ColumnNumber, ErrorText message) override
	{
		if (first.empty())
			first = "line " + std::to_string(line + 1) + ": " + string(message);
	}
};

struct PoolErrors : DescriptorPool::ErrorCollector
{
	string first;

	void ON_ERROR(ErrorText, ErrorText element, const Message *, ErrorLocation,
	              ErrorText message) override
	{
		if (first.empty())
			first = string(element) + ": " + string(message);
	}
};

/* The parser would recurse without limit. */
void
check_tokens(const string &text)
{
	io::ArrayInputStream input(text.data(), int(text.size()));
	SyntaxErrors ignored;
	io::Tokenizer tokenizer(&input, &ignored);

	for (int depth = 0; tokenizer.Next();)
	{
		const io::Tokenizer::Token &token = tokenizer.current();

		depth = std::max(depth + (token.text == "{") - (token.text == "}"), 0);
		if (depth > MAX_BRACKETS)
			throw std::runtime_error("it is nested deeper than the limit of 30 levels");
	}
}

FileDescriptorProto
parse_text(const string &text)
{
	io::ArrayInputStream input(text.data(), int(text.size()));
	SyntaxErrors errors;
	io::Tokenizer tokenizer(&input, &errors);
	compiler::Parser parser;
	FileDescriptorProto file;

	check_tokens(text);
	parser.RecordErrorsTo(&errors);
	if (!parser.Parse(&tokenizer, &file) || !errors.first.empty())
		throw std::runtime_error(errors.first);
	return file;
}

/* A part is the text of a .proto file, or the base64 of a descriptor or of a set of them. */
FileDescriptorSet
parse_part(string text)
{
	FileDescriptorSet set;

	if (text.find_first_of("{;") != string::npos)
	{
		*set.add_file() = parse_text(text);
		return set;
	}
	text.erase(std::remove_if(text.begin(), text.end(), [](unsigned char c) { return c <= ' '; }),
	           text.end());

	string bytes(text.size(), '\0');
	int length = compile_decode_base64(text.data(), int(text.size()), bytes.data());

	if (length > 0 && set.ParseFromArray(bytes.data(), length) && set.file_size() > 0 &&
	    set.file().rbegin()->message_type_size() > 0)
		return set;
	set.Clear();
	if (length <= 0 || !set.add_file()->ParseFromArray(bytes.data(), length))
		throw std::runtime_error("it is neither a .proto file nor a descriptor in base64");
	return set;
}

bool
changes_reading(const UninterpretedOption &option)
{
	if (option.name_size() == 0 || option.has_aggregate_value())
		return false;
	for (const UninterpretedOption::NamePart &part : option.name())
		if (part.is_extension())
			return false;

	const string &name = option.name(0).name_part();

	return name == "allow_alias" || name == "map_entry" || name == "features";
}

/* libprotobuf would compare each of these with every other, which can take minutes. */
bool
is_unread_declaration(const FieldDescriptor *field)
{
	return field->name() == "reserved_range" || field->name() == "extension_range" ||
	       field->name() == "extension";
}

/*
 * Removes what does not change how messages are read; options may even need imports that are
 * missing. It also limits full names, since libprotobuf spells one out for every field.
 */
void
prune(Message *message, size_t name_bytes)
{
	const Reflection *reflection = message->GetReflection();
	std::vector<const FieldDescriptor *> fields;

	/* These come in order of number, which has a name before all that it holds. */
	reflection->ListFields(*message, &fields);
	for (const FieldDescriptor *field : fields)
	{
		if ((field->name() == "name" || field->name() == "package") && !field->is_repeated() &&
		    (name_bytes += reflection->GetString(*message, field).size()) > MAX_NAME_BYTES)
			throw std::runtime_error("a full name is longer than the limit of 500 bytes");
		if (is_unread_declaration(field))
		{
			reflection->ClearField(message, field);
			continue;
		}
		if (field->message_type() == nullptr)
			continue;
		if (!field->is_repeated())
			prune(reflection->MutableMessage(message, field), name_bytes);
		for (int i = field->is_repeated() ? reflection->FieldSize(*message, field) : 0; i-- > 0;)
		{
			Message *element = reflection->MutableRepeatedMessage(message, field, i);

			if (element->GetDescriptor() != UninterpretedOption::descriptor())
				prune(element, name_bytes);
			else if (!changes_reading(*static_cast<UninterpretedOption *>(element)))
			{
				reflection->SwapElements(message, field, i,
				                         reflection->FieldSize(*message, field) - 1);
				reflection->RemoveLast(message, field);
			}
		}
	}
}

/* Builds a schema's files, each after those that it imports. */
struct Loader
{
	DescriptorPool pool;
	std::map<string, FileDescriptorProto> given;
	std::set<string> begun;
	std::vector<const FileDescriptor *> files;

	void add(const string &name, const char *text)
	{
		FileDescriptorSet set = parse_part(text);

		set.mutable_file()->rbegin()->set_name(name);
		for (FileDescriptorProto &file : *set.mutable_file())
			given[file.name()].Swap(&file);
		if (given.size() > MAX_SCHEMA_PARTS)
			throw std::runtime_error("it has more than the limit of 256 files");
	}

	bool find(const string &name, FileDescriptorProto *file)
	{
		if (given.count(name) != 0)
		{
			file->Swap(&given[name]);
			return true;
		}
		for (const SchemaPart &known : known_files)
			if (name == known.name)
			{
				*file = parse_text(string("syntax = 'proto3';") + known.text);
				return true;
			}

		const FileDescriptor *built_in = DescriptorPool::generated_pool()->FindFileByName(name);

		if (built_in != nullptr)
			built_in->CopyTo(file);
		return built_in != nullptr;
	}

	void load(const string &name)
	{
		FileDescriptorProto file;
		PoolErrors errors;

		if (!begun.insert(name).second || !find(name, &file))
			return;
		if (file.dependency_size() > MAX_SCHEMA_PARTS)
			throw std::runtime_error("a file has more than the limit of 256 imports");
		for (const string &dependency : file.dependency())
			load(dependency);
		file.set_name(name);
		file.clear_source_code_info();
		prune(&file, 0);
		files.push_back(pool.BuildFileCollectingErrors(file, &errors));
		if (files.back() == nullptr)
			throw std::runtime_error(errors.first);
	}
};

ProtoKind
kind_of(const FieldDescriptor *field)
{
	if (field->type() == FieldDescriptor::TYPE_SINT32 ||
	    field->type() == FieldDescriptor::TYPE_SINT64)
		return PROTO_ZIGZAG;
	switch (field->cpp_type())
	{
		case FieldDescriptor::CPPTYPE_BOOL:
			return PROTO_BOOL;
		case FieldDescriptor::CPPTYPE_ENUM:
			return PROTO_ENUM;
		case FieldDescriptor::CPPTYPE_INT32:
			return PROTO_INT32;
		case FieldDescriptor::CPPTYPE_INT64:
			return PROTO_INT64;
		case FieldDescriptor::CPPTYPE_UINT32:
			return PROTO_UINT32;
		case FieldDescriptor::CPPTYPE_UINT64:
			return PROTO_UINT64;
		case FieldDescriptor::CPPTYPE_FLOAT:
			return PROTO_FLOAT;
		case FieldDescriptor::CPPTYPE_DOUBLE:
			return PROTO_DOUBLE;
		case FieldDescriptor::CPPTYPE_STRING:
			return field->type() == FieldDescriptor::TYPE_BYTES ? PROTO_BYTES : PROTO_STRING;
		default:
			return PROTO_MESSAGE;
	}
}

uint64_t
default_bits(const FieldDescriptor *field, ProtoKind kind)
{
	auto signed_bits = [kind](int64_t value)
	{ return kind == PROTO_ZIGZAG ? WireFormatLite::ZigZagEncode64(value) : uint64_t(value); };

	switch (field->cpp_type())
	{
		case FieldDescriptor::CPPTYPE_BOOL:
			return field->default_value_bool();
		case FieldDescriptor::CPPTYPE_ENUM:
			return field->default_value_enum()->number();
		case FieldDescriptor::CPPTYPE_INT32:
			return signed_bits(field->default_value_int32());
		case FieldDescriptor::CPPTYPE_INT64:
			return signed_bits(field->default_value_int64());
		case FieldDescriptor::CPPTYPE_UINT32:
			return field->default_value_uint32();
		case FieldDescriptor::CPPTYPE_UINT64:
			return field->default_value_uint64();
		case FieldDescriptor::CPPTYPE_FLOAT:
			return WireFormatLite::EncodeFloat(field->default_value_float());
		case FieldDescriptor::CPPTYPE_DOUBLE:
			return WireFormatLite::EncodeDouble(field->default_value_double());
		default:
			return field->default_value_string().size();
	}
}

ProtoAbsence
absence_of(const FieldDescriptor *field, ProtoKind kind)
{
	if (field->is_repeated() || field->containing_oneof() != nullptr || kind == PROTO_MESSAGE)
		return ABSENCE_NOTHING;
	if (field->has_default_value())
		return ABSENCE_DEFAULT;
	if (field->has_presence() || kind >= PROTO_STRING)
		return ABSENCE_NOTHING;
	return kind <= PROTO_ENUM ? ABSENCE_DEFAULT : ABSENCE_ZERO_OR_UNSET;
}

/* Copies descriptors. Every message is declared before any is defined, so nothing recurses far. */
struct Copier
{
	const DescriptorPool &pool;
	std::map<string, std::pair<const Descriptor *, ProtoMessage *>> messages;
	std::map<const EnumDescriptor *, const ProtoSymbol *> enums;

	ProtoMessage *copy_of(const Descriptor *type)
	{
		return messages.at(string(type->full_name())).second;
	}

	template <typename Nested> void declare_nested(ProtoMessage *parent, int count, Nested nested)
	{
		parent->nested_count = count;
		parent->nested = allocate<const ProtoMessage *>(count);
		for (int i = 0; i < count; i++)
			parent->nested[i] = declare(nested(i));
	}

	const ProtoMessage *declare(const Descriptor *type)
	{
		auto *message = allocate<ProtoMessage>(1);

		messages[string(type->full_name())] = {type, message};
		declare_nested(message, type->nested_type_count(),
		               [type](int i) { return type->nested_type(i); });
		return message;
	}

	const ProtoSymbol *symbols_of(const EnumDescriptor *type)
	{
		if (enums.count(type) != 0)
			return enums[type];

		auto *symbols = allocate<ProtoSymbol>(type->value_count());

		/* Of several names for one number, the first is used. */
		for (int i = 0; i < type->value_count(); i++)
		{
			const EnumValueDescriptor *value = type->FindValueByNumber(type->value(i)->number());
			bool is_null = type->full_name() == "google.protobuf.NullValue";

			symbols[i] = {value->number(), literal_of(is_null ? "null" : in_quotes(value->name()))};
		}
		std::sort(symbols, symbols + type->value_count(),
		          [](const ProtoSymbol &a, const ProtoSymbol &b) { return a.number < b.number; });
		return enums[type] = symbols;
	}

	/* A field is left out if its type is from a common library that the registry does not give. */
	bool is_readable(const FieldDescriptor *field) const
	{
		const Descriptor *message = field->message_type();
		const EnumDescriptor *symbols = field->enum_type();

		if (message == nullptr && symbols == nullptr)
			return true;

		string name(message != nullptr ? message->full_name() : symbols->full_name());

		if (message != nullptr ? pool.FindMessageTypeByName(name) == message
		                       : pool.FindEnumTypeByName(name) == symbols)
			return true;
		if (starts_with(name, "google.") || starts_with(name, "confluent."))
			return false;
		throw std::runtime_error("it uses the type " + name + ", which it does not define");
	}

	ProtoField copy_field(const FieldDescriptor *field)
	{
		const OneofDescriptor *oneof = field->real_containing_oneof();
		ProtoField copy = {};

		copy.number = field->number();
		copy.kind = kind_of(field);
		copy.wire = WireType(internal::WireFormat::WireTypeForFieldType(field->type()));
		copy.repeated = field->is_repeated();
		copy.key = literal_of(in_quotes(field->name()) + ':');
		copy.oneof = oneof != nullptr ? oneof->index() : NO_ONEOF;
		if (oneof != nullptr)
			copy.oneof_member =
				literal_of(in_quotes(oneof->name()) + ':' + in_quotes(field->name()) + ',');
		copy.absence = absence_of(field, copy.kind);
		if (copy.absence == ABSENCE_DEFAULT)
			copy.default_bits = default_bits(field, copy.kind);
		if (copy.absence == ABSENCE_DEFAULT && copy.kind >= PROTO_STRING)
			copy.default_bytes = literal_of(string(field->default_value_string())).json;
		if (copy.kind == PROTO_MESSAGE)
			copy.message = copy_of(field->message_type());
		if (copy.kind == PROTO_ENUM)
		{
			copy.symbols = symbols_of(field->enum_type());
			copy.symbol_count = field->enum_type()->value_count();
		}
		return copy;
	}

	/* A schema may define a well-known name itself, so the fields are checked too. */
	static ProtoForm form_of(const Descriptor *type, const ProtoMessage *message)
	{
		std::string_view name = type->full_name();
		string fields;

		for (int i = 0; i < message->field_count; i++)
		{
			const FieldDescriptor *field = type->FindFieldByNumber(message->fields[i].number);

			fields += string(field->type_name()) + (field->is_repeated() ? "* " : " ");
		}
		for (const KnownType &known : known_types)
			if (name == known.name && fields == known.fields)
				return known.form;
		if (type->options().map_entry())
			return message->field_count == 2 ? FORM_MAP_ENTRY : FORM_PLAIN;
		return message->field_count == 1 && starts_with(name, "google.protobuf.") ? FORM_WRAPPER
		                                                                          : FORM_PLAIN;
	}

	void define(const Descriptor *type, ProtoMessage *message)
	{
		message->name = literal_of(string(type->full_name())).json;
		message->tag = literal_of("\"@type\":" + in_quotes(type->full_name()) + ',');
		message->oneof_count = type->oneof_decl_count();
		message->fields = allocate<ProtoField>(type->field_count());
		for (int i = 0; i < type->field_count(); i++)
			if (is_readable(type->field(i)))
				message->fields[message->field_count++] = copy_field(type->field(i));
		std::sort(message->fields, message->fields + message->field_count,
		          [](const ProtoField &a, const ProtoField &b) { return a.number < b.number; });
		message->form = form_of(type, message);
	}

	/* The schema's own file is the last. */
	void copy(const std::vector<const FileDescriptor *> &files, Schema *schema)
	{
		for (const FileDescriptor *file : files)
			declare_nested(&schema->file, file->message_type_count(),
			               [file](int i) { return file->message_type(i); });
		schema->messages = allocate<const ProtoMessage *>(messages.size());
		for (const auto &entry : messages)
		{
			define(entry.second.first, entry.second.second);
			schema->messages[schema->message_count++] = entry.second.second;
		}
	}
};

/* Returns the first message of the file that no other holds, or else simply the first. */
const ProtoMessage *
outermost_message(const Schema *schema)
{
	std::set<const ProtoMessage *> held;

	for (int i = 0; i < schema->message_count; i++)
		for (int j = 0; j < schema->messages[i]->field_count; j++)
			if (schema->messages[i]->fields[j].message != schema->messages[i])
				held.insert(schema->messages[i]->fields[j].message);
	for (int i = 0; i < schema->file.nested_count; i++)
		if (held.count(schema->file.nested[i]) == 0)
			return schema->file.nested[i];
	return schema->file.nested[0];
}

void
compile(const SchemaText *text, const char *message_name, Schema *schema)
{
	Loader loader;
	Copier copier{loader.pool, {}, {}};

	loader.pool.AllowUnknownDependencies();
	for (int i = text->count - 1; i >= 0; i--)
		loader.add(i == 0 ? MAIN_FILE : text->parts[i].name, text->parts[i].text);
	loader.load(MAIN_FILE);
	copier.copy(loader.files, schema);
	if (schema->file.nested_count == 0)
		throw std::runtime_error("it defines no message");
	schema->main = outermost_message(schema);
	if (message_name != nullptr)
	{
		string package(loader.files.back()->package());
		const Descriptor *named = loader.pool.FindMessageTypeByName(package + '.' + message_name);

		named = named != nullptr ? named : loader.pool.FindMessageTypeByName(string(message_name));
		if (named == nullptr)
			throw std::runtime_error(string("it has no message ") + message_name);
		schema->main = copier.copy_of(named);
	}
}

} // namespace

const char *
protobuf_compile(const SchemaText *text, const char *message_name, Schema *schema)
{
#if GOOGLE_PROTOBUF_VERSION < 4022000
	LogSilencer silencer;
#endif

	try
	{
		compile(text, message_name, schema);
		return nullptr;
	}
	catch (const std::bad_alloc &)
	{
		return compile_no_memory;
	}
	catch (const std::exception &error)
	{
		void *copy = compile_alloc(strlen(error.what()) + 1);

		return copy != nullptr
		           ? static_cast<char *>(memcpy(copy, error.what(), strlen(error.what())))
		           : compile_no_memory;
	}
}
