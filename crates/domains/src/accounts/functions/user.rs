//! `user.*`.

use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::View;
use natron_host::accounts::User;
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, Value, map};

use crate::accounts::client::users::{
    GECOS_FIELDS, NewUser, UserChange, add_user, all_user_names, change_user, gecos_fields, remove_user,
};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(info).add(getent).add(list_users).add(list_groups).add(primary_group).add(add).add(delete);
    registry
        .add(|context, args: Rename| change(context, &args.name, UserChange::Name(args.new_name)))
        .add(|context, args: Chuid| change(context, &args.name, UserChange::Uid { uid: args.uid, share: false }))
        .add(|context, args: Chgid| change(context, &args.name, UserChange::Gid(args.gid)))
        .add(|context, args: Chshell| change(context, &args.name, UserChange::Shell(args.shell)))
        .add(chhome)
        .add(chgroups)
        .add(|context, args: Chfullname| change_gecos(context, &args.name, 0, args.fullname))
        .add(|context, args: Chroomnumber| change_gecos(context, &args.name, 1, args.roomnumber))
        .add(|context, args: Chworkphone| change_gecos(context, &args.name, 2, args.workphone))
        .add(|context, args: Chhomephone| change_gecos(context, &args.name, 3, args.homephone))
        .add(|context, args: Chother| change_gecos(context, &args.name, 4, args.other));
}

arguments! {
    /// Describes a user. For an unknown one it returns an empty mapping.
    #[unsupported(root)]
    #[nature(read_only)]
    struct Info for "user.info" {
        /// The user.
        name: String,
    }

    /// Describes every user.
    #[unsupported(root)]
    #[nature(read_only)]
    struct Getent for "user.getent" {
        /// Has no effect: the list is always current.
        _refresh: bool = false,
    }

    /// Lists the users' names.
    #[unsupported(root)]
    #[nature(read_only)]
    struct ListUsers for "user.list_users" {}

    /// Lists a user's groups.
    #[unsupported(root)]
    #[nature(read_only)]
    struct ListGroups for "user.list_groups" {
        /// The user.
        name: String,
    }

    /// Returns the name of a user's primary group.
    #[unsupported(root)]
    #[nature(read_only)]
    struct PrimaryGroup for "user.primary_group" {
        /// The user.
        name: String,
    }

    /// Makes a user.
    #[unsupported(root, local)]
    struct Add for "user.add" {
        /// The user.
        name: String,
        /// The user id. By default the next free one.
        uid: Option<u32>,
        /// The primary group, by name or number.
        gid: Option<String>,
        /// Further groups.
        groups: CommaList<String>,
        /// The home folder.
        home: Option<String>,
        /// The login shell.
        shell: Option<String>,
        /// Whether no other user may have the same `uid`.
        unique: bool = true,
        /// Whether to take the id from the system's range.
        system: bool = false,
        /// The full name.
        fullname: String = "",
        /// The room number.
        roomnumber: String = "",
        /// The work phone.
        workphone: String = "",
        /// The home phone.
        homephone: String = "",
        /// The last GECOS field.
        other: String = "",
        /// Whether to make the home folder.
        createhome: bool = true,
        /// Has no effect outside BSD.
        _loginclass: Option<String>,
        /// Whether to leave the user out of `lastlog` and `faillog`.
        nologinit: bool = false,
        /// Whether to make a group with the user's name. By default `login.defs` decides.
        usergroup: Option<bool>,
    }

    /// Removes a user.
    #[unsupported(root, local)]
    struct Delete for "user.delete" {
        /// The user.
        name: String,
        /// Whether to remove the home folder and the mail spool too.
        remove: bool = false,
        /// Whether to remove a user who is logged in.
        force: bool = false,
    }

    /// Renames a user.
    #[unsupported(root)]
    struct Rename for "user.rename" {
        /// The user.
        name: String,
        /// The new name.
        new_name: String,
    }

    /// Changes a user's id.
    #[unsupported(root)]
    struct Chuid for "user.chuid" {
        /// The user.
        name: String,
        /// The new id.
        uid: u32,
    }

    /// Changes a user's primary group.
    #[unsupported(root)]
    struct Chgid for "user.chgid" {
        /// The user.
        name: String,
        /// The group, by name or number.
        gid: String,
    }

    /// Changes a user's login shell.
    #[unsupported(root)]
    struct Chshell for "user.chshell" {
        /// The user.
        name: String,
        /// The shell.
        shell: String,
    }

    /// Changes a user's home folder.
    #[unsupported(root)]
    struct Chhome for "user.chhome" {
        /// The user.
        name: String,
        /// The new folder.
        home: String,
        /// Whether to move the old folder's content there.
        persist: bool = false,
    }

    /// Sets a user's further groups.
    #[unsupported(root)]
    struct Chgroups for "user.chgroups" {
        /// The user.
        name: String,
        /// The groups.
        groups: CommaList<String>,
        /// Whether to keep the present ones.
        append: bool = false,
    }

    /// Changes a user's full name.
    #[unsupported(root)]
    struct Chfullname for "user.chfullname" {
        /// The user.
        name: String,
        /// The new text.
        fullname: String,
    }

    /// Changes a user's room number.
    #[unsupported(root)]
    struct Chroomnumber for "user.chroomnumber" {
        /// The user.
        name: String,
        /// The new text.
        roomnumber: String,
    }

    /// Changes a user's work phone.
    #[unsupported(root)]
    struct Chworkphone for "user.chworkphone" {
        /// The user.
        name: String,
        /// The new text.
        workphone: String,
    }

    /// Changes a user's home phone.
    #[unsupported(root)]
    struct Chhomephone for "user.chhomephone" {
        /// The user.
        name: String,
        /// The new text.
        homephone: String,
    }

    /// Changes a user's last GECOS field.
    #[unsupported(root)]
    struct Chother for "user.chother" {
        /// The user.
        name: String,
        /// The new text.
        other: String,
    }
}

/// What `user.info` returns.
pub fn user_info(view: &View, user: &User) -> Map {
    let mut info = map! {
        "gid" => user.gid,
        "groups" => view.group_names(user).into_iter().collect::<Value>(),
        "home" => user.home.as_path(),
        "name" => &user.name,
        "passwd" => &user.passwd,
        "shell" => user.shell.as_path(),
        "uid" => user.uid,
    };
    info.update(&GECOS_FIELDS.into_iter().zip(gecos_fields(user)).collect());
    info
}

/// Commas separate the GECOS fields, so only the last may hold one.
pub fn check_gecos(index: usize, text: &str) -> CallResult<()> {
    if index + 1 < GECOS_FIELDS.len() && text.contains(',') {
        return Err(CallError::failed(format!("Unsupported char ',' in {text}")));
    }
    Ok(())
}

fn info(Context { host, .. }: &Context, args: Info) -> CallResult<Map> {
    Ok(host.user(&args.name).map(|user| user_info(host, &user)).unwrap_or_default())
}

fn getent(Context { host, .. }: &Context, _: Getent) -> CallResult<Value> {
    let users = all_user_names(host)?.into_iter().filter_map(|name| host.user(&name));
    Ok(users.map(|user| user_info(host, &user)).collect())
}

fn list_users(context: &Context, _: ListUsers) -> CallResult<Vec<String>> {
    let mut names = all_user_names(&context.host)?;
    names.sort();
    Ok(names)
}

fn list_groups(Context { host, .. }: &Context, args: ListGroups) -> CallResult<Value> {
    Ok(host.user(&args.name).into_iter().flat_map(|user| host.group_names(&user)).collect())
}

fn primary_group(Context { host, .. }: &Context, args: PrimaryGroup) -> CallResult<String> {
    let gid = host.require_user(&args.name)?.gid;
    Ok(host.group_by_id(gid).map_or_else(|| gid.to_string(), |group| group.name.clone()))
}

fn add(context: &Context, args: Add) -> CallResult<bool> {
    let gecos = [args.fullname, args.roomnumber, args.workphone, args.homephone, args.other];
    for (index, text) in gecos.iter().enumerate() {
        check_gecos(index, text)?;
    }
    let new = NewUser {
        name: args.name,
        uid: args.uid,
        gid: args.gid,
        usergroup: args.usergroup,
        groups: args.groups.0,
        home: args.home,
        create_home: args.createhome,
        shell: args.shell,
        gecos,
        share_uid: !args.unique,
        system: args.system,
        no_log_init: args.nologinit,
    };
    add_user(&context.host, &new)?;
    Ok(true)
}

fn delete(context: &Context, args: Delete) -> CallResult<bool> {
    remove_user(&context.host, &args.name, args.remove, args.force)?;
    Ok(true)
}

fn chhome(context: &Context, args: Chhome) -> CallResult<bool> {
    change(context, &args.name, UserChange::Home { path: args.home, move_content: args.persist })
}

fn chgroups(context: &Context, args: Chgroups) -> CallResult<bool> {
    let wanted = args.groups.0.iter().cloned().collect();
    if context.host.user(&args.name).is_some_and(|user| context.host.group_names(&user) == wanted) {
        return Ok(true);
    }
    change(context, &args.name, UserChange::Groups { names: args.groups.0, append: args.append })
}

fn change_gecos(context: &Context, name: &str, index: usize, text: String) -> CallResult<bool> {
    check_gecos(index, &text)?;
    change(context, name, UserChange::Gecos(index, text))
}

fn change(context: &Context, name: &str, change: UserChange) -> CallResult<bool> {
    change_user(&context.host, name, &change)?;
    Ok(true)
}
