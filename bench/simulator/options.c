/* Reads and checks the simulator's command line. */
#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench/simulator/options.h"

#define MAX_COUNT 1e15

static const char usage[] =
	"Usage: simulator [OPTION]...\n"
	"Makes up a shop's traffic. The same options, with --start and --span, give the same bytes.\n"
	"\n"
	"  --topic NAME         produce to this topic; else write JSON lines to standard output\n"
	"  --brokers LIST       (127.0.0.1:9092)\n"
	"  -X NAME=VALUE        a librdkafka property\n"
	"  --keyed              key each record by its first item\n"
	"  --events N           messages, redeliveries included (0: no end)\n"
	"  --rate N             messages a second (0: flat out)\n"
	"  --seed N             (1)\n"
	"  --items N            items are numbered from 1 to N (10000)\n"
	"  --zipf S             skew of their popularity; 0 is uniform (1)\n"
	"  --trend-every N      events between changes of fashion; 0 is never (20000)\n"
	"  --surges SHARE       lines that go to a few surging items; each surge lasts two hours (0)\n"
	"  --users N            shoppers are numbered from 0, below N (1000000)\n"
	"  --returning SHARE    views in which a recent shopper looks at the same item again (0)\n"
	"  --bots SHARE         views by three bots, each of which pushes one item (0)\n"
	"  --ids SHARE          events that have an id (1)\n"
	"  --redeliveries SHARE messages that repeat a recent one with an id (0.01)\n"
	"  --span SECONDS       spread the events' times over so long; else use the clock\n"
	"  --start EPOCH        when the span begins (so that it ends now)\n"
	"  --shuffled           draw each event's time from anywhere in the span\n"
	"  --attributes         add country, age and platform, in 1,000 combinations\n"
	"  --order-ids          give each order an order_id, which its cancellations repeat\n"
	"  --size BYTES         pad shorter messages to this size\n"
	"  --format NAME        default; envelope: nested, with ISO 8601 times; shop: that with\n"
	"                       UUIDs, context and headers, in about 600 bytes; or avro or\n"
	"                       protobuf: the default's fields, and none that other options add\n"
	"  --print-mapping      print the format's mapping for add_source, and exit\n";

static const struct option long_options[] = {
	{"topic", required_argument, NULL, 't'},
	{"brokers", required_argument, NULL, 'b'},
	{"keyed", no_argument, NULL, 'k'},
	{"events", required_argument, NULL, 'n'},
	{"rate", required_argument, NULL, 'r'},
	{"seed", required_argument, NULL, 's'},
	{"items", required_argument, NULL, 'i'},
	{"zipf", required_argument, NULL, 'z'},
	{"trend-every", required_argument, NULL, 'T'},
	{"surges", required_argument, NULL, 'G'},
	{"users", required_argument, NULL, 'u'},
	{"returning", required_argument, NULL, 'g'},
	{"bots", required_argument, NULL, 'B'},
	{"shuffled", no_argument, NULL, 'H'},
	{"ids", required_argument, NULL, 'I'},
	{"redeliveries", required_argument, NULL, 'R'},
	{"span", required_argument, NULL, 'p'},
	{"start", required_argument, NULL, 'a'},
	{"attributes", no_argument, NULL, 'A'},
	{"order-ids", no_argument, NULL, 'O'},
	{"size", required_argument, NULL, 'S'},
	{"format", required_argument, NULL, 'f'},
	{"print-mapping", no_argument, NULL, 'm'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static double
number(const char *name, double least, double most)
{
	char *end;
	double value = strtod(optarg, &end);

	if (end == optarg || *end || isnan(value) || value < least || value > most)
		errx(2, "--%s takes a number from %g to %g, not \"%s\"", name, least, most, optarg);
	return value;
}

static Format
format_named(const char *name)
{
	static const char *const names[] = {"default", "envelope", "shop", "avro", "protobuf"};

	for (Format format = FORMAT_DEFAULT; format <= FORMAT_PROTOBUF; format++)
		if (strcmp(name, names[format]) == 0)
			return format;
	errx(2, "--format takes default, envelope, shop, avro or protobuf, not \"%s\"", name);
}

static void
set_property(rd_kafka_conf_t *conf, const char *name, const char *value)
{
	char error[512];

	if (rd_kafka_conf_set(conf, name, value, error, sizeof(error)) != RD_KAFKA_CONF_OK)
		errx(2, "%s", error);
}

/* Delivers each message exactly once, however long the broker is away. */
static rd_kafka_conf_t *
default_properties(void)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();

	set_property(conf, "bootstrap.servers", "127.0.0.1:9092");
	set_property(conf, "enable.idempotence", "true");
	set_property(conf, "message.timeout.ms", "0");
	set_property(conf, "reconnect.backoff.max.ms", "500");
	set_property(conf, "delivery.report.only.error", "true");
	set_property(conf, "message.max.bytes", "16777216");
	set_property(conf, "linger.ms", "10");
	return conf;
}

static void
apply(Options *options, int code, const char *name)
{
	char *value;

	switch (code)
	{
		case 't':
			options->topic = optarg;
			break;
		case 'b':
			set_property(options->kafka, "bootstrap.servers", optarg);
			break;
		case 'X':
			value = optarg;
			name = strsep(&value, "=");
			set_property(options->kafka, name, value ? value : "");
			break;
		case 'k':
			options->keyed = true;
			break;
		case 'n':
			options->events = (uint64_t) number(name, 0, MAX_COUNT);
			break;
		case 'r':
			options->rate = number(name, 0, MAX_COUNT);
			break;
		case 's':
			options->seed = (uint64_t) number(name, 0, MAX_COUNT);
			break;
		case 'i':
			options->items = (uint32_t) number(name, 1, 1e9);
			break;
		case 'z':
			options->zipf = number(name, 0, 5);
			break;
		case 'T':
			options->trend_every = (uint64_t) number(name, 0, MAX_COUNT);
			break;
		case 'G':
			options->surges = number(name, 0, 1);
			break;
		case 'u':
			options->users = (uint32_t) number(name, 1, 1e9);
			break;
		case 'g':
			options->returning = number(name, 0, 1);
			break;
		case 'B':
			options->bots = number(name, 0, 1);
			break;
		case 'H':
			options->shuffled = true;
			break;
		case 'I':
			options->ids = number(name, 0, 1);
			break;
		case 'R':
			options->redeliveries = number(name, 0, 1);
			break;
		case 'p':
			options->span = number(name, 0.001, 1e10);
			break;
		case 'a':
			options->start = number(name, 1, 1e11);
			break;
		case 'A':
			options->attributes = true;
			break;
		case 'O':
			options->order_ids = true;
			break;
		case 'S':
			options->size = (size_t) number(name, 0, 15e6);
			break;
		case 'f':
			options->format = format_named(optarg);
			break;
		case 'm':
			options->print_mapping = true;
			break;
		default:
			fputs(usage, code == 'h' ? stdout : stderr);
			exit(code == 'h' ? 0 : 2);
	}
}

Options
parse_options(int argc, char **argv)
{
	Options options = {
		.seed = 1,
		.items = 10000,
		.zipf = 1,
		.trend_every = 20000,
		.users = 1000000,
		.ids = 1,
		.redeliveries = 0.01,
		.kafka = default_properties(),
	};
	int code;
	int index = 0;

	while ((code = getopt_long(argc, argv, "X:", long_options, &index)) != -1)
		apply(&options, code, long_options[index].name);

	if (optind < argc)
		errx(2, "unexpected argument \"%s\"", argv[optind]);
	if (options.span > 0 && options.events == 0)
		errx(2, "--span needs --events");
	if (options.start > 0 && options.span == 0)
		errx(2, "--start needs --span");
	if (options.shuffled && options.span == 0)
		errx(2, "--shuffled needs --span");
	if (options.start == 0)
		options.start = (double) time(NULL) - options.span;
	return options;
}
