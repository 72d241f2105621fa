/*
 * Avro and Protobuf schemas, as text and compiled. This header is shared with C++.
 *
 * A compiled schema is a graph of types, which may have cycles. It never changes and points to
 * nothing of the library that compiled it, so any number of threads may read messages by it.
 */
#ifndef RANKING_SCHEMA_H
#define RANKING_SCHEMA_H

#include <stdbool.h>
#include <stdint.h>

/* These limit a schema together with all that it refers to. */
#define MAX_SCHEMA_BYTES (2 * 1024 * 1024)
#define MAX_SCHEMA_PARTS 256

typedef enum SchemaFormat
{
	FORMAT_JSON,
	FORMAT_AVRO,
	FORMAT_PROTOBUF
} SchemaFormat;

/* Both strings are UTF-8. */
typedef struct SchemaPart
{
	const char *name; /* by which other parts refer to it */
	const char *text;
} SchemaPart;

typedef struct SchemaText
{
	SchemaFormat format;
	int count;
	SchemaPart *parts; /* the schema itself, and then its references */
} SchemaText;

/* A piece of JSON that is copied out as it is. LITERAL_PADDING bytes can be read past its end. */
#define LITERAL_PADDING 16

typedef struct Literal
{
	const char *json;
	int length;
} Literal;

typedef enum AvroKind
{
	AVRO_UNDEFINED, /* only while compiling: a name that has been used before its definition */
	AVRO_NULL,
	AVRO_BOOLEAN,
	AVRO_LONG, /* or int, which is written alike */
	AVRO_FLOAT,
	AVRO_DOUBLE,
	AVRO_STRING,
	AVRO_BYTES, /* or fixed */
	AVRO_ENUM,
	AVRO_RECORD,
	AVRO_ARRAY,
	AVRO_MAP,
	AVRO_UNION,

	/* The logical types. The first three lie in bytes or a fixed, and the rest in a long. */
	AVRO_DECIMAL,
	AVRO_BIG_DECIMAL,
	AVRO_UUID,
	AVRO_DATE,
	AVRO_TIME,
	AVRO_TIMESTAMP,
	AVRO_LOCAL_TIMESTAMP
} AvroKind;

#define NOT_FIXED (-1)
#define MAX_DECIMAL_SCALE 1000

typedef struct AvroType
{
	AvroKind kind;
	int size;  /* of a fixed, or NOT_FIXED */
	int scale; /* the digits after the point of a decimal, or of the seconds of a time */
	int count; /* of fields, symbols or branches */
	const struct AvroType **members; /* a record's or union's; an array or map has one */
	Literal *names;                  /* each field's key, with its colon, or each symbol */
	Literal tag;                     /* a record's name, as the member "@type" and a comma */
	bool tags_branches;              /* a union has several branches besides null */
} AvroType;

typedef enum ProtoKind
{
	PROTO_BOOL,
	PROTO_ENUM,
	PROTO_INT32,
	PROTO_INT64,
	PROTO_UINT32,
	PROTO_UINT64,
	PROTO_ZIGZAG,
	PROTO_FLOAT,
	PROTO_DOUBLE,
	PROTO_STRING,
	PROTO_BYTES,
	PROTO_MESSAGE
} ProtoKind;

/* How a field's value is laid out. The numbers are Protobuf's own. */
typedef enum WireType
{
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_DELIMITED = 2,
	WIRE_GROUP = 3,
	WIRE_GROUP_END = 4,
	WIRE_FIXED32 = 5
} WireType;

/* What a field that a message leaves out is read as. */
typedef enum ProtoAbsence
{
	ABSENCE_NOTHING,
	ABSENCE_DEFAULT,
	ABSENCE_ZERO_OR_UNSET /* a number without presence, for which the two look the same */
} ProtoAbsence;

typedef struct ProtoSymbol
{
	int32_t number;
	Literal name;
} ProtoSymbol;

#define NO_ONEOF (-1)

typedef struct ProtoField
{
	int32_t number;
	ProtoKind kind;
	WireType wire;
	bool repeated;
	int oneof; /* its place among the message's oneofs, or NO_ONEOF */
	Literal key;
	Literal oneof_member; /* the oneof's name and the field's, as a member and a comma */

	ProtoAbsence absence;
	uint64_t default_bits; /* as they would be written; for a string, its length */
	const char *default_bytes;

	const struct ProtoMessage *message;
	const ProtoSymbol *symbols; /* in order of number */
	int symbol_count;
} ProtoField;

/* The well-known types, whose fields the compiler has checked to be the usual ones. */
typedef enum ProtoForm
{
	FORM_PLAIN,
	FORM_MAP_ENTRY,
	FORM_WRAPPER, /* stands for its one field */
	FORM_VALUE,   /* stands for whichever field is set */
	FORM_TIMESTAMP,
	FORM_DURATION,
	FORM_ANY,
	FORM_DECIMAL,
	FORM_MONEY,
	FORM_DATE
} ProtoForm;

typedef struct ProtoMessage
{
	const char *name; /* in full */
	Literal tag;      /* as in AvroType */
	ProtoForm form;
	int field_count;
	int oneof_count;
	int nested_count;
	ProtoField *fields; /* in order of number */
	const struct ProtoMessage **nested;
} ProtoMessage;

typedef struct Schema
{
	SchemaFormat format;
	const AvroType *avro;

	/* The messages at the top of the file are nested in this one, which has no fields. */
	ProtoMessage file;
	const ProtoMessage *main;      /* the type of a message that names none */
	const ProtoMessage **messages; /* those of all files, in order of name */
	int message_count;
} Schema;

#endif
