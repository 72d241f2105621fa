/*
 * The worker's right to write to Redis: a connection, the lease and a generation.
 *
 * After any failure it is unknown what Redis holds, so the link starts a new generation, and every
 * set is written again.
 */
#ifndef RANKING_LINK_H
#define RANKING_LINK_H

#include "common/redis/client.h"

extern RedisClient *LinkClient;

extern void link_start(void);

/* Reads replies, and reconnects or renews the lease when it is time. */
extern void link_pump(void);

/* Whether commands may be sent now. */
extern bool link_is_up(void);

/* 0 while the link is down. Callbacks of an earlier generation are never called. */
extern uint64 link_generation(void);

/* For callbacks: returns false, and brings the link down, if the reply is an error. */
extern bool link_accepts(const redisReply *reply);

/* Whether Redis has run out of memory since everything was last published. */
extern bool link_is_cramped(void);

/* True once each time that sets which were being staged may have been what filled Redis. */
extern bool link_take_overflow(void);

/* Someone may have taken over, so nothing more is sent until the lease has been renewed. */
extern void link_doubt(void);

/* Everything has been published, so the next failure is a new one. */
extern void link_note_success(void);

#endif
