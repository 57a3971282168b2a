//! The arguments of the `user` states.

use natron_engine::command::CommaList;
use natron_model::arguments;
use natron_value::Value;

use crate::accounts::NonBlank;

arguments! {
    /// Makes a user, or corrects one. What is not given is left as it is.
    #[unsupported(local)]
    #[nature(strict_arguments)]
    pub struct Present for "user.present" {
        /// The user's name.
        name: String,
        /// The user id. By default the next free one.
        uid: NonBlank<u32>,
        /// The primary group, by name or number.
        gid: NonBlank<String>,
        /// Whether the primary group is one with the user's name. By default `login.defs` decides.
        usergroup: Option<bool>,
        /// Further groups, which must exist.
        groups: Option<CommaList<String>>,
        /// Further groups, as far as they exist.
        optional_groups: CommaList<String>,
        /// Whether to leave the groups that are not listed.
        remove_groups: bool = true,
        /// The home folder.
        home: NonBlank<String>,
        /// Whether to make the home folder if it is missing.
        createhome: bool = true,
        /// Whether a changed `home` takes the old folder's content along.
        persist_home: bool = false,
        /// The password's hash.
        password: NonBlank<String>,
        /// Whether `password` is the password itself, to be hashed with SHA-512.
        hash_password: bool = false,
        /// Whether to replace a password that is already set.
        enforce_password: bool = true,
        /// Whether the password is to be empty.
        empty_password: bool = false,
        /// The login shell.
        shell: NonBlank<String>,
        /// Whether no other user may have the same `uid`.
        unique: bool = true,
        /// Whether to take a new id from the system's range.
        system: bool = false,
        /// The full name.
        fullname: Option<String>,
        /// The room number.
        roomnumber: Option<String>,
        /// The work phone.
        workphone: Option<String>,
        /// The home phone.
        homephone: Option<String>,
        /// The last GECOS field.
        other: Option<String>,
        /// The day of the password's last change, in days since 1970.
        date: NonBlank<i64>,
        /// For how many days a password must be kept.
        mindays: NonBlank<i64>,
        /// For how many days a password may be kept.
        maxdays: NonBlank<i64>,
        /// For how many days an expired password still works.
        inactdays: NonBlank<i64>,
        /// How many days before a password expires its user is warned.
        warndays: NonBlank<i64>,
        /// The day on which the account expires, in days since 1970, or -1 for never.
        expire: NonBlank<i64>,
        /// Whether to leave a new user out of `lastlog` and `faillog`.
        nologinit: bool = false,
        /// Whether an existing user's `uid` may change. Files outside the home keep the old one.
        allow_uid_change: bool = false,
        /// Whether an existing user's primary group may change.
        allow_gid_change: bool = false,
        /// Whether the password is locked.
        password_lock: Option<bool>,
        /// Has no effect outside BSD.
        _loginclass: Option<Value>,
        /// Has no effect outside Windows.
        _win_homedrive: Option<Value>,
        /// Has no effect outside Windows.
        _win_profile: Option<Value>,
        /// Has no effect outside Windows.
        _win_logonscript: Option<Value>,
        /// Has no effect outside Windows.
        _win_description: Option<Value>,
    }

    /// Removes a user, with the user's own group.
    #[unsupported(local)]
    #[nature(strict_arguments)]
    pub struct Absent for "user.absent" {
        /// The user's name.
        name: String,
        /// Whether to remove the home folder and the mail spool too.
        purge: bool = false,
        /// Whether to remove a user who is logged in.
        force: bool = false,
    }
}
