//! A master at the other end of the channel.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use natron_bus::ask::{Ask, CompileStep, ExplainPillar, ForgetPillar, GetOutline, Resume};
use natron_bus::minion::{Compile, JobRequest, Reply};
use natron_fileserver::{DiskCache, RemoteFiles};
use natron_inputs::Compiled;
use natron_model::provenance::{Provenance, Question};
use natron_model::{
    Answer, CompileRequest, Diagnostic, Diagnostics, Facts, FileError, Files, Functions, Moment, PillarRequest,
};
use natron_value::Map;

use super::Master;

/// Carries one job's requests to the master.
pub trait Line: Send + Sync {
    /// A failure to reach the master comes back as [`Reply::Failed`].
    fn carry(&self, request: JobRequest) -> Reply;

    /// Whether a master takes a new connection within the time. One that stands may outlive a firewall's change.
    fn connects_anew(&self, _within: std::time::Duration) -> bool {
        false
    }

    /// Whether the other end is `natron-ssh`, to which no new connection can be made.
    fn is_ssh_session(&self) -> bool {
        false
    }
}

impl dyn Line + '_ {
    pub fn ask<A: Ask>(&self, question: A) -> Result<A::Answer, Diagnostics> {
        self.carry(question.into_request()).read()
    }
}

pub struct RemoteMaster {
    line: Arc<dyn Line>,
    cache_dir: PathBuf,
    files: OnceLock<Result<Arc<RemoteFiles>, FileError>>,
}

impl RemoteMaster {
    pub fn new(line: Arc<dyn Line>, data_dir: &Path) -> RemoteMaster {
        RemoteMaster { line, cache_dir: RemoteMaster::cache_dir(data_dir), files: OnceLock::new() }
    }

    pub fn cache_dir(data_dir: &Path) -> PathBuf {
        data_dir.join("files")
    }

    fn remote_files(&self) -> Result<Arc<RemoteFiles>, FileError> {
        let file_error = |errors: Diagnostics| FileError(errors.to_string());
        let open = || {
            let outline = self.line.ask(GetOutline).map_err(file_error)?;
            let line = self.line.clone();
            let cache = Arc::new(DiskCache::new(self.cache_dir.clone()));
            Ok(Arc::new(RemoteFiles::new(outline, cache, move |request| line.ask(request).map_err(file_error))))
        };
        self.files.get_or_init(open).clone()
    }
}

impl Master for RemoteMaster {
    fn files(&self) -> Result<Arc<dyn Files>, FileError> {
        Ok(self.remote_files()?)
    }

    fn line(&self) -> Option<&dyn Line> {
        Some(self.line.as_ref())
    }

    fn pillar(&self, _: Facts, request: &PillarRequest) -> Result<Map, Diagnostics> {
        self.line.ask(request.clone())
    }

    fn forget_pillar(&self) -> Result<(), Diagnostics> {
        self.line.ask(ForgetPillar).map(drop)
    }

    /// Only the value. If the job came from the master, the operator is given the rest there.
    fn explain_pillar(
        &self,
        _: Facts,
        request: &PillarRequest,
        question: &Question,
    ) -> Result<Provenance, Diagnostics> {
        let pillar = self.line.ask(ExplainPillar(request.clone(), question.clone()))?;
        let note =
            "The master tells no minion about its pillar files. To see them, run pillar.explain with natron there.";
        let answer = natron_compile::explain::value(question, &pillar, &[]);
        Ok(Provenance { notes: vec![note.to_owned()], ..answer })
    }

    fn compile(
        &self,
        Facts { grains, opts, overridden, .. }: Facts,
        pillar: &PillarRequest,
        request: &CompileRequest,
        host: Arc<dyn Functions>,
    ) -> Result<Compiled, Diagnostics> {
        let mut compile = Box::new(Compile {
            request: request.clone(),
            pillar: pillar.clone(),
            opts: crate::profile::for_master(opts),
            grains,
            moment: Moment::now(),
            answers: Vec::new(),
            overridden: Some(overridden),
            can_resume: true,
        });
        let mut step = self.line.ask(compile.clone())?;
        loop {
            let resumption = match step {
                CompileStep::Done(compiled) => return Ok(compiled),
                CompileStep::Asks(..) if compile.answers.len() >= Answer::MOST_IN_A_RENDER => {
                    let limit = Answer::MOST_IN_A_RENDER;
                    let message = format!("the templates make more than the limit of {limit} calls on the minion");
                    return Err(Diagnostic::new(message).into());
                }
                CompileStep::Asks(call, token) => {
                    let answer = Answer::ask(host.as_ref(), call);
                    compile.answers.push(answer.clone());
                    token.map(|token| Resume(token, answer))
                }
                CompileStep::Forgotten => None,
            };
            step = match resumption {
                Some(resumption) => self.line.ask(resumption)?,
                None => self.line.ask(compile.clone())?,
            };
        }
    }
}
