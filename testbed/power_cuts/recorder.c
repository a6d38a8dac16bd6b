// Preloaded into a process, this notes each change to a file under $RECORDED_FOLDER, and each sync,
// in the file $RECORDING. It lies below Python and SQLite alike, so neither can tell. A record is
// a line of tab-separated fields (kind, offset, size, path, new path) and then `size` bytes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static void note(const char *kind, const char *path, const char *new_path, off64_t offset,
                 const void *data, size_t size) {
    static int recording = -1;
    const char *folder = getenv("RECORDED_FOLDER");
    if (strncmp(path, folder, strlen(folder)) != 0) {
        return;
    }
    if (recording < 0) {
        recording = REAL(open64)(getenv("RECORDING"), O_WRONLY | O_APPEND);
    }
    char line[3 * PATH_MAX];
    int length = snprintf(line, sizeof line, "%s\t%lld\t%zu\t%s\t%s\n", kind, (long long)offset,
                          size, path, new_path);
    struct iovec parts[] = {{line, (size_t)length}, {(void *)data, size}};
    if (writev(recording, parts, 2) != (ssize_t)((size_t)length + size)) {
        abort();
    }
}

static void note_open_file(const char *kind, int file, off64_t offset, const void *data,
                           size_t size) {
    char link[32], path[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) > 0) {
        note(kind, path, "", offset, data, size);
    }
}

static int note_if_done(int result, const char *kind, const char *path, const char *new_path) {
    if (result == 0) {
        note(kind, path, new_path, 0, NULL, 0);
    }
    return result;
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    int existed = access(path, F_OK) == 0;
    int file = REAL(open64)(path, flags, mode);
    if (file >= 0 && (!existed || flags & O_TRUNC)) {
        note_open_file(existed ? "truncate" : "create", file, 0, NULL, 0);
    }
    return file;
}

ssize_t write(int file, const void *data, size_t size) {
    ssize_t written = REAL(write)(file, data, size);
    if (written > 0) {
        note_open_file("write", file, lseek64(file, 0, SEEK_CUR) - written, data, (size_t)written);
    }
    return written;
}

ssize_t pwrite64(int file, const void *data, size_t size, off64_t offset) {
    ssize_t written = REAL(pwrite64)(file, data, size, offset);
    if (written > 0) {
        note_open_file("write", file, offset, data, (size_t)written);
    }
    return written;
}

int ftruncate64(int file, off64_t size) {
    note_open_file("truncate", file, size, NULL, 0);
    return REAL(ftruncate64)(file, size);
}

// The real disk need not wait: only the recording is replayed.
int fsync(int file) {
    note_open_file("sync", file, 0, NULL, 0);
    return 0;
}

int fdatasync(int file) { return fsync(file); }

int mkdir(const char *path, mode_t mode) {
    return note_if_done(REAL(mkdir)(path, mode), "mkdir", path, "");
}

int rename(const char *path, const char *new_path) {
    return note_if_done(REAL(rename)(path, new_path), "rename", path, new_path);
}

int unlink(const char *path) { return note_if_done(REAL(unlink)(path), "unlink", path, ""); }
