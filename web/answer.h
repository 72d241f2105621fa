/* Turns a request into a response. */
#ifndef WEB_ANSWER_H
#define WEB_ANSWER_H

#include <microhttpd.h>

#include "web/body.h"

/* If only_host is set, requests that name any other domain are refused. */
extern enum MHD_Result answer(struct MHD_Connection *connection, const char *method,
                              const char *path, Body *sent, const char *only_host);

#endif
