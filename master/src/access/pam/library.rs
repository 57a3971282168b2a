//! Linux-PAM's C interface. It is loaded when it is needed, so that building takes no headers and a master without
//! `pam` needs no library.
#![allow(unsafe_code, reason = "PAM is a C library")]

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use anyhow::{Context, ensure};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use nix::libc;

const PAM_SUCCESS: c_int = 0;
const PAM_BUF_ERR: c_int = 5;
const PAM_CONV_ERR: c_int = 19;
const PAM_USER: c_int = 2;
const PAM_PROMPT_ECHO_OFF: c_int = 1;
const PAM_PROMPT_ECHO_ON: c_int = 2;
/// Without it, `nullok` lets an account that has no password in with any.
const PAM_DISALLOW_NULL_AUTHTOK: c_int = 1;

type Handle = *mut c_void;
type Start = unsafe extern "C" fn(*const c_char, *const c_char, *const Conversation, *mut Handle) -> c_int;
type Step = unsafe extern "C" fn(Handle, c_int) -> c_int;
type GetItem = unsafe extern "C" fn(Handle, c_int, *mut *const c_char) -> c_int;
type Describe = unsafe extern "C" fn(Handle, c_int) -> *const c_char;

#[repr(C)]
struct Message {
    style: c_int,
    text: *const c_char,
}

#[repr(C)]
struct Response {
    text: *mut c_char,
    code: c_int,
}

#[repr(C)]
struct Conversation {
    converse: unsafe extern "C" fn(c_int, *const *const Message, *mut *mut Response, *const Answers) -> c_int,
    answers: *const Answers,
}

struct Answers {
    name: CString,
    password: CString,
    was_password_asked_for: Cell<bool>,
}

struct Functions {
    start: Start,
    authenticate: Step,
    check_account: Step,
    end: Step,
    get_item: GetItem,
    describe: Describe,
}

impl Functions {
    fn load() -> Result<Functions, libloading::Error> {
        // SAFETY: the types are those of <security/pam_appl.h>, and the library is never unloaded.
        unsafe {
            // Some modules take PAM's functions from the program, and do not link the library themselves.
            let library = ManuallyDrop::new(Library::open(Some("libpam.so.0"), RTLD_NOW | RTLD_GLOBAL)?);
            Ok(Functions {
                start: *library.get(c"pam_start")?,
                authenticate: *library.get(c"pam_authenticate")?,
                check_account: *library.get(c"pam_acct_mgmt")?,
                end: *library.get(c"pam_end")?,
                get_item: *library.get(c"pam_get_item")?,
                describe: *library.get(c"pam_strerror")?,
            })
        }
    }
}

/// Checks the password and then the account. Gives the name as the modules have left it, or why they refuse.
pub fn log_in(service: &str, name: &str, password: &str) -> anyhow::Result<Result<String, String>> {
    let pam = Functions::load().context("cannot load libpam.so.0")?;
    let service_name = CString::new(service)?;
    let password = CString::new(password).ok().context("the password has a null character")?;
    let answers = Answers { name: CString::new(name)?, password, was_password_asked_for: Cell::new(false) };
    let conversation = Conversation { converse, answers: &answers };
    let mut handle = ptr::null_mut();
    let mut subject = "password";
    // SAFETY: the strings and the conversation outlive the handle, which is used only between a start that has
    // succeeded and the end. PAM's own strings are copied before the end.
    let (code, reason, final_name) = unsafe {
        let code = (pam.start)(service_name.as_ptr(), answers.name.as_ptr(), &conversation, &mut handle);
        ensure!(code == PAM_SUCCESS, "PAM cannot start the service '{service}' (error {code})");
        let mut code = (pam.authenticate)(handle, PAM_DISALLOW_NULL_AUTHTOK);
        if code == PAM_SUCCESS {
            subject = "account";
            code = (pam.check_account)(handle, PAM_DISALLOW_NULL_AUTHTOK);
        }
        let mut final_name = ptr::null();
        (pam.get_item)(handle, PAM_USER, &mut final_name);
        let copy =
            |text: *const c_char| (!text.is_null()).then(|| CStr::from_ptr(text).to_owned().into_string().ok())?;
        let outcome = (code, copy((pam.describe)(handle, code)), copy(final_name));
        (pam.end)(handle, code);
        outcome
    };
    Ok(if code != PAM_SUCCESS {
        Err(format!("PAM refuses the {subject}: {}", reason.unwrap_or_else(|| format!("error {code}"))))
    } else if !answers.was_password_asked_for.get() {
        // As `su` does for root, which the master may be.
        Err(format!("the PAM service '{service}' asked for no password"))
    } else {
        final_name.ok_or_else(|| "PAM gave no valid name".to_owned())
    })
}

/// Answers a hidden prompt with the password, and a visible one with the name.
unsafe extern "C" fn converse(
    count: c_int,
    messages: *const *const Message,
    responses: *mut *mut Response,
    answers: *const Answers,
) -> c_int {
    let Ok(count @ 1..) = usize::try_from(count) else { return PAM_CONV_ERR };
    if messages.is_null() || responses.is_null() {
        return PAM_CONV_ERR;
    }
    // SAFETY: PAM passes `count` messages, and the pointer that `log_in` gave it. It releases the responses and their
    // texts with `free`, so they come from the C library's allocator.
    unsafe {
        let answers = &*answers;
        let list = libc::calloc(count, size_of::<Response>()).cast::<Response>();
        if list.is_null() {
            return PAM_BUF_ERR;
        }
        for index in 0..count {
            let answer = match (**messages.add(index)).style {
                PAM_PROMPT_ECHO_OFF => {
                    answers.was_password_asked_for.set(true);
                    &answers.password
                }
                PAM_PROMPT_ECHO_ON => &answers.name,
                _ => continue,
            };
            (*list.add(index)).text = libc::strdup(answer.as_ptr());
        }
        *responses = list;
    }
    PAM_SUCCESS
}
