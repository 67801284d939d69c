#pragma once

#define EPERM 1
#define ENOENT 2
#define EINTR 4
#define EIO 5
#define ENXIO 6
#define EBADF 9
#define EAGAIN 11
#define ENOMEM 12
#define EACCES 13
#define EEXIST 17
#define ENODEV 19
#define ENOTDIR 20
#define ENFILE 23
#define EMFILE 24
#define ENOSPC 28
#define EROFS 30
#define ENAMETOOLONG 36
#define ELOOP 40
#define EDQUOT 122

__attribute__((const)) int *__errno(void);
#define errno (*__errno())
