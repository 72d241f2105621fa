/* OAUTHBEARER with a token that another program keeps in a file. Every librdkafka can do this. */
#ifndef RANKING_KAFKA_TOKEN_FILE_H
#define RANKING_KAFKA_TOKEN_FILE_H

#include <librdkafka/rdkafka.h>

/*
 * Has clients of this configuration read the file again every few seconds. extensions is empty, or
 * like "name=value,name=value". Returns NULL, or why the file is of no use now. The message holds
 * nothing of the token.
 */
extern char *token_file_configure(rd_kafka_conf_t *conf, const char *path, const char *extensions);

/* Call it for each new client, with any configuration. */
extern void token_file_start(rd_kafka_t *client);

#endif
