/* A descriptor's life: first use, users, and closing. The protocol is in descriptor.h. */
#include "runtime/io/descriptor.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/io.h>
#include <weft/thread.h>

#include "runtime/io/hold.h"
#include "runtime/io/interest.h"
#include "runtime/io/table.h"

/* Entries that have unread bytes. */
static _Atomic unsigned unread_count;

static int socket_option(int fd, int name)
{
	int value;

	return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) ? -1 : value;
}

static enum fd_kind socket_kind(int fd)
{
	if (socket_option(fd, SO_TYPE) != SOCK_STREAM)
		return FD_MESSAGES;
	return socket_option(fd, SO_PROTOCOL) == IPPROTO_TCP ? FD_TCP : FD_STREAM;
}

int wf_fd_classify(int fd, struct fd_traits *traits)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;

	mode_t mode = status.st_mode;

	*traits = (struct fd_traits){.kind = FD_DEVICE};
	if (S_ISSOCK(mode))
		traits->kind = (uint8_t)socket_kind(fd);
	else if (S_ISFIFO(mode))
		traits->kind = FD_PIPE;
	else if (S_ISREG(mode) || S_ISBLK(mode) || S_ISDIR(mode))
		traits->kind = FD_FILE;
	else if (S_ISCHR(mode) && isatty(fd))
		traits->kind = FD_TERMINAL;
	return 0;
}

static int find_or_make(int fd, struct descriptor **entry)
{
	*entry = wf_table_find(fd);
	return likely(*entry) ? 0 : wf_table_make(fd, entry);
}

int wf_descriptor_join(int fd, struct descriptor **entry)
{
	int error = find_or_make(fd, entry);

	if (unlikely(error))
		return error;
	wf_spin_lock(&(*entry)->lock);
	if (unlikely((*entry)->closing)) {
		wf_spin_unlock(&(*entry)->lock);
		return -EBADF;
	}
	(*entry)->users++;
	return 0;
}

void wf_descriptor_part(struct machine *m, struct descriptor *entry)
{
	struct waiter *closer = NULL;

	if (!--entry->users && unlikely(entry->closing)) {
		closer = entry->closer;
		entry->closer = NULL;
	}
	wf_spin_unlock(&entry->lock);
	if (unlikely(closer) && wf_wait_claim(closer))
		wf_wait_wake(m, closer, 0);
}

void wf_fd_mark_shared(int fd)
{
	struct descriptor *entry = wf_table_find(fd);

	if (!entry)
		return;

	struct machine *m = wf_enter();

	wf_spin_lock(&entry->lock);
	entry->traits.made_here = false;
	wf_spin_unlock(&entry->lock);
	wf_leave(m);
}

void wf_descriptor_rouse(struct descriptor *entry, struct list *claimed)
{
	for (size_t index = 0; index < COUNT_OF(entry->directions); index++) {
		entry->directions[index].edges++;
		entry->directions[index].dry = false;
		wf_waitq_claim_all(&entry->directions[index].waiters, claimed);
	}
	wf_waitq_claim_all(&entry->watches, claimed);
}

static struct unread *swap_unread_locked(struct descriptor *entry, struct unread *unread)
{
	struct unread *old = entry->unread;

	if (!old != !unread)
		atomic_fetch_add_explicit(&unread_count, unread ? 1 : -1, memory_order_relaxed);
	entry->unread = unread;
	entry->has_unread = unread;
	return old;
}

struct unread *wf_descriptor_take_unread(struct descriptor *entry)
{
	wf_spin_lock(&entry->lock);

	struct unread *first = entry->unread;

	if (first)
		swap_unread_locked(entry, first->next);
	wf_spin_unlock(&entry->lock);
	return first;
}

void wf_descriptor_put_unread(struct machine *m, struct descriptor *entry, struct unread *unread)
{
	struct list claimed = {0};

	wf_spin_lock(&entry->lock);
	unread->next = swap_unread_locked(entry, unread);
	wf_descriptor_rouse(entry, &claimed);
	wf_spin_unlock(&entry->lock);
	wf_waitq_wake_all(m, &claimed, 0);
}

static void free_unread(struct unread *first)
{
	for (struct unread *next; first; first = next) {
		next = first->next;
		free(first);
	}
}

void wf_descriptors_free_unread(void)
{
	struct descriptor *entry;

	for (int fd = 0; PEEK(unread_count) && (entry = wf_table_next(&fd)); fd++)
		if (entry->unread)
			free_unread(swap_unread_locked(entry, NULL));
}

/* Drops what is known of the file behind an entry, and claims those who relied on it. */
static void wipe(struct descriptor *entry, struct list *claimed)
{
	wf_interest_drop(entry);
	wf_descriptor_rouse(entry, claimed);
	entry->traits = (struct fd_traits){0};
	entry->eventful = false;
	entry->wipes++;
	POKE(entry->file_traits, 0);
}

int wf_fd_install(int fd, struct fd_traits traits)
{
	struct descriptor *entry;
	int error = find_or_make(fd, &entry);

	if (error)
		return error;

	struct machine *m = wf_enter();
	struct list claimed = {0};

	wf_spin_lock(&entry->lock);
	/* There are users only if the number was closed behind their backs. */
	entry->generation++;
	wipe(entry, &claimed);
	entry->traits = traits;

	struct unread *unread = swap_unread_locked(entry, NULL);

	wf_spin_unlock(&entry->lock);
	wf_waitq_wake_all(m, &claimed, 0);
	wf_leave(m);
	free_unread(unread);
	return 0;
}

void wf_fd_reset(int fd)
{
	if (wf_table_find(fd))
		wf_fd_install(fd, (struct fd_traits){0});
}

/* Sends the users of a locked entry away and waits for the last. Returns with it locked again. */
static void evict_users(struct machine **m, struct descriptor *entry)
{
	struct wait_terms terms = {.reason = "io close", .object = entry, .deadline = WEFT_FOREVER};
	struct list claimed = {0};

	entry->closing = true;
	wf_descriptor_rouse(entry, &claimed);
	wf_spin_unlock(&entry->lock);
	wf_waitq_wake_all(*m, &claimed, 0);

	wf_spin_lock(&entry->lock);
	if (entry->users) {
		struct waiter *waiter = entry->closer = wf_wait_begin(*m, terms);

		wf_spin_unlock(&entry->lock);
		wf_wait_park(m, waiter, terms);
		wf_spin_lock(&entry->lock);
	}
	entry->closing = false;
}

/* What is left to do once an entry has been retired. */
struct retired {
	uint32_t generation;
	bool made_here;
};

/* Ends all use of fd. Returns 0, or -EBADF if another call is doing so. */
static int retire(struct descriptor *entry, int fd, bool stays_open, struct retired *retired)
{
	struct machine *m = wf_enter();
	struct list nobody = {0};

	wf_spin_lock(&entry->lock);
	if (entry->closing) {
		wf_spin_unlock(&entry->lock);
		wf_leave(m);
		return -EBADF;
	}
	entry->generation++;
	wf_holds_count(entry);
	if (entry->users)
		evict_users(&m, entry);
	*retired = (struct retired){entry->generation, entry->traits.made_here};
	/* A file that stays open, here or elsewhere, would stay in the set and go on waking a P. */
	if (stays_open || !retired->made_here)
		wf_interest_remove(entry, fd);
	wipe(entry, &nobody);

	struct unread *unread = swap_unread_locked(entry, NULL);

	wf_spin_unlock(&entry->lock);
	wf_leave(m);
	free_unread(unread);
	return 0;
}

/*
 * A call that began after retire() may have met the old file, or a new one with its number. Either
 * way it is safe to make it look again, and nothing of the old file may stay behind.
 */
static void sweep_latecomers(struct descriptor *entry, uint32_t generation)
{
	struct machine *m = wf_enter();
	struct list claimed = {0};

	wf_spin_lock(&entry->lock);
	if (entry->generation == generation)
		wipe(entry, &claimed);
	wf_spin_unlock(&entry->lock);
	wf_waitq_wake_all(m, &claimed, 0);
	wf_leave(m);
}

static int close_number(int fd, bool may_block)
{
	if (may_block)
		weft_syscall_enter();

	wf_sanitize_hide(true);

	/* Linux has released the number even if it was interrupted. */
	int error = close(fd) && errno != EINTR ? -errno : 0;

	wf_sanitize_hide(false);
	if (may_block)
		weft_syscall_exit();
	return error;
}

static int end_use(int fd, bool stays_open)
{
	bool visiting = !wf_in_task() && wf_table_visit();
	struct descriptor *entry = visiting || wf_in_task() ? wf_table_find(fd) : NULL;
	struct retired retired = {0};
	int error = entry ? retire(entry, fd, stays_open, &retired) : 0;

	if (!error && !stays_open) {
		error = close_number(fd, !retired.made_here);
		if (entry)
			sweep_latecomers(entry, retired.generation);
	}
	if (visiting)
		wf_table_end_visit();
	return error;
}

int weft_close(int fd)
{
	wf_sanitize_release(NULL, ORDER_IO);
	return end_use(fd, false);
}

int weft_fd_forget(int fd)
{
	int error = end_use(fd, true);

	return error || fcntl(fd, F_GETFD) < 0 ? -EBADF : 0;
}
