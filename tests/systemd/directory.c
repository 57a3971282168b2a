/* A source for the name service switch that stands in for LDAP. It has the user ann, her groups and one host. */
#include <grp.h>
#include <netdb.h>
#include <nss.h>
#include <pwd.h>
#include <string.h>

enum nss_status _nss_directory_getpwuid_r(uid_t uid, struct passwd *user, char *buffer, size_t size, int *error) {
    *user = (struct passwd){"ann", "*", 70001, 70001, "Ann", "/tmp", "/bin/sh"};
    return uid == user->pw_uid ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}

enum nss_status _nss_directory_getpwnam_r(const char *name, struct passwd *user, char *buffer, size_t size, int *error) {
    return _nss_directory_getpwuid_r(strcmp(name, "ann") ? 0 : 70001, user, buffer, size, error);
}

enum nss_status _nss_directory_getgrgid_r(gid_t gid, struct group *group, char *buffer, size_t size, int *error) {
    static char *members[] = {"ann", NULL};
    *group = (struct group){gid == 70001 ? "ann" : "domain admins", "*", gid, members};
    return gid == 70001 || gid == 70002 ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}

enum nss_status _nss_directory_getgrnam_r(const char *name, struct group *group, char *buffer, size_t size, int *error) {
    gid_t gid = !strcmp(name, "ann") ? 70001 : !strcmp(name, "domain admins") ? 70002 : 0;
    return _nss_directory_getgrgid_r(gid, group, buffer, size, error);
}

enum nss_status _nss_directory_initgroups_dyn(const char *name, gid_t primary, long *count, long *room, gid_t **groups,
                                              long limit, int *error) {
    if (strcmp(name, "ann") || *count == *room)
        return NSS_STATUS_NOTFOUND;
    (*groups)[(*count)++] = 70002;
    return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_directory_gethostbyname2_r(const char *name, int family, struct hostent *host, char *buffer,
                                                size_t size, int *error, int *host_error) {
    static char loopback[] = {127, 0, 0, 1}, *addresses[] = {loopback, NULL}, *aliases[] = {NULL};
    *host = (struct hostent){"boss.test", aliases, AF_INET, sizeof loopback, addresses};
    *host_error = HOST_NOT_FOUND;
    return family == AF_INET && !strcmp(name, host->h_name) ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}
