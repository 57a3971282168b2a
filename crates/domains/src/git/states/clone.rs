//! `git.latest` where there is no repository yet.

use natron_engine::{Observer, Plan, Planned, Thing, fail};
use natron_host::Host;
use natron_model::CallResult;
use natron_value::{Value, map};

use super::latest::Job;
use super::wanted::Wanted;
use super::{Progress, empty, exists, has_content};
use crate::git::functions::Remote;

pub fn plan<'a>(state: Observer<'a>, job: Job<'a>, wanted: Option<Wanted>) -> Planned<'a> {
    let (url, folder) = (job.args.shown(), job.args.target.clone());
    let target = folder.display();
    let is_forced = job.args.force_clone && exists(state, &folder);
    let mut changes = map! { "new" => format!("{url} => {target}") };
    let comment = if is_forced {
        changes.insert("forced clone", true);
        format!(
            "Target directory {target} exists. Since force_clone=True, the contents of {target} would be deleted, and \
             {url} would be cloned into this directory."
        )
    } else if has_content(state, &folder)? {
        return fail(format!(
            "Target '{target}' exists, is non-empty and is not a git repository. Set the 'force_clone' option to True \
             to remove this directory's contents and proceed with cloning the remote repository"
        ));
    } else {
        format!("Repository {url} would be cloned to {target}")
    };
    let plan = Plan::change(comment, changes, move |host| {
        Ok(Progress::track(|progress| {
            if is_forced {
                empty(host, &job.args.target)?;
                progress.changes.insert("forced clone", true);
            }
            fresh(host, &job, wanted.as_ref(), progress)
        }))
    });
    Ok(plan.creates(Thing::Directory(folder)).unpredictable())
}

pub fn run(host: &Host, remote: &Remote, options: &[String], target: &str) -> CallResult<()> {
    let options = options.iter().map(String::as_str);
    let args: Vec<&str> = ["clone"].into_iter().chain(options).chain(["--", &remote.url, target]).collect();
    remote.git.run(host, &args).map(drop).or_else(|error| fail(format!("Clone failed: {error}")))
}

fn fresh(host: &Host, job: &Job, wanted: Option<&Wanted>, progress: &mut Progress) -> CallResult<String> {
    let args = &job.args;
    let (url, target) = (args.shown(), args.target.to_string_lossy());
    let (mut options, form) = match () {
        () if args.mirror => (vec!["--mirror".to_owned()], " as mirror"),
        () if args.bare => (vec!["--bare".to_owned()], " as bare repository"),
        () => (Vec::new(), ""),
    };
    options.extend((args.remote != "origin").then(|| format!("--origin={}", args.remote)));
    options.extend(args.depth.iter().flat_map(|depth| [format!("--depth={depth}"), format!("--branch={}", args.rev)]));
    run(host, &job.remote, &options, &target)?;
    progress.changes.insert("new", format!("{url} => {target}"));
    progress.did(format!("{url} cloned to {target}{form}"));
    if let Some(wanted) = wanted {
        check_out(host, job, wanted, progress)?;
    }
    if let Some(commit) = job.git.commit("HEAD")? {
        progress.changes.insert("revision", map! { "old" => Value::Null, "new" => commit });
    }
    Ok(progress.summary())
}

fn check_out(host: &Host, job: &Job, wanted: &Wanted, progress: &mut Progress) -> CallResult<()> {
    let git = &job.git;
    if let Some(branch) = &job.args.branch
        && !git.names("heads")?.contains(branch)
    {
        git.run(host, &["checkout", "-b", branch, &wanted.name, "--"])?;
        progress.did(format!("Branch '{branch}' checked out, with {} as a starting point", wanted.place()));
    }
    let Some(branch) = git.branch()? else {
        return fail(
            "Remote HEAD refers to a ref that does not exist. This can happen when the default branch on the remote \
             repository is renamed or deleted. If you are unable to fix the remote repository, you can work around \
             this by setting the 'branch' argument (which will ensure that the named branch is created if it does not \
             already exist).",
        );
    };
    if !wanted.is(git.commit("HEAD")?.as_deref()) {
        git.run(host, &["reset", "--hard", &wanted.commit, "--"])?;
        progress.did(format!("Repository was reset to {}", wanted.place()));
    }
    job.track(host, wanted.tracking(git.upstream(&branch).as_deref()), progress)?;
    job.update_submodules(host)
}
