/* An intrusive, doubly linked queue. All zeroes is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct list_link {
	struct list_link *next;
	struct list_link *prev;
};

struct list {
	struct list_link *first;
	struct list_link *last;
};

static inline void wf_list_append(struct list *list, struct list_link *link)
{
	link->next = NULL;
	link->prev = list->last;
	*(list->last ? &list->last->next : &list->first) = link;
	list->last = link;
}

static inline void wf_list_prepend(struct list *list, struct list_link *link)
{
	link->prev = NULL;
	link->next = list->first;
	*(list->first ? &list->first->prev : &list->last) = link;
	list->first = link;
}

static inline void wf_list_remove(struct list *list, struct list_link *link)
{
	*(link->prev ? &link->prev->next : &list->first) = link->next;
	*(link->next ? &link->next->prev : &list->last) = link->prev;
}
