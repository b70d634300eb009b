// Makes a process see a local directory as an NFS client would. Load it with LD_PRELOAD.
//
// NFS_MOUNTS        a file to read in place of the mount table
// NFS_STALE         "CALL SUFFIX": the first flock, pread or open of such a path fails with ESTALE
// NFS_NAME, NFS_WAS the path NFS_NAME leads to the file NFS_WAS, which may be absent. That lasts
//                   until its directory is opened, or with NFS_LOCKED, opened after a flock.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static atomic_int has_failed, has_locked, is_revalidated;

static int is_stale(const char *call, const char *path) {
    const char *rule = getenv("NFS_STALE");
    if (!rule || strncmp(rule, call, strlen(call))) return 0;
    const char *suffix = rule + strlen(call) + 1;
    if (strlen(path) < strlen(suffix) || strcmp(path + strlen(path) - strlen(suffix), suffix)) return 0;
    if (atomic_exchange(&has_failed, 1)) return 0;
    fputs("injected ESTALE\n", stderr);
    errno = ESTALE;
    return 1;
}

static int is_stale_descriptor(const char *call, int descriptor) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && is_stale(call, path);
}

static const char *look_up(const char *path) {
    const char *name = getenv("NFS_NAME"), *mounts = getenv("NFS_MOUNTS");
    if (mounts && !strcmp(path, "/proc/self/mounts")) return mounts;
    return name && !is_revalidated && !strcmp(path, name) ? getenv("NFS_WAS") : path;
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    return is_stale("open", path) ? -1 : REAL(open64)(look_up(path), flags, mode);
}

int statx(int base, const char *path, int flags, unsigned mask, struct statx *into) {
    // Rust passes a null path to find out whether the call exists, though the header forbids that.
    const char *volatile given = path;
    return REAL(statx)(base, given ? look_up(given) : given, flags, mask, into);
}

DIR *opendir(const char *path) {
    const char *name = getenv("NFS_NAME");
    size_t length = strlen(path) - (path[strlen(path) - 1] == '/');
    int is_parent = name && name + length == strrchr(name, '/') && !strncmp(name, path, length);
    if (is_parent && (has_locked || !getenv("NFS_LOCKED"))) is_revalidated = 1;
    return REAL(opendir)(path);
}

int flock(int descriptor, int operation) {
    has_locked = 1;
    return is_stale_descriptor("flock", descriptor) ? -1 : REAL(flock)(descriptor, operation);
}

ssize_t pread64(int descriptor, void *into, size_t count, off64_t offset) {
    if (is_stale_descriptor("pread", descriptor)) return -1;
    return REAL(pread64)(descriptor, into, count, offset);
}
