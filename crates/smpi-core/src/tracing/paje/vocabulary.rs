//! The fixed parts of a Paje trace: its event definitions, and which calls are states of which colour.

use crate::TracingSettings;
use crate::tracing::Out;

/// Name and fields, by event number. A field is a string unless it says otherwise.
const EVENTS: [(&str, &str); 18] = [
    ("DefineContainerType", "Alias Type Name"),
    ("DefineVariableType", "Alias Type Name Color:color"),
    ("DefineStateType", "Alias Type Name"),
    ("DefineEventType", "Alias Type Name"),
    ("DefineLinkType", "Alias Type StartContainerType EndContainerType Name"),
    ("DefineEntityValue", "Alias Type Name Color:color"),
    ("CreateContainer", "Time:date Alias Type Container Name"),
    ("DestroyContainer", "Time:date Type Name"),
    ("SetVariable", "Time:date Type Container Value:double"),
    ("AddVariable", "Time:date Type Container Value:double"),
    ("SubVariable", "Time:date Type Container Value:double"),
    ("SetState", "Time:date Type Container Value"),
    ("PushState", "Time:date Type Container Value"),
    ("PopState", "Time:date Type Container"),
    ("ResetState", "Time:date Type Container"),
    ("StartLink", "Time:date Type Container Value StartContainer Key"),
    ("EndLink", "Time:date Type Container Value EndContainer Key"),
    ("NewEvent", "Time:date Type Container Value"),
];

pub(super) fn write_header(settings: &TracingSettings, out: &mut Out) {
    for (number, (name, fields)) in EVENTS.into_iter().enumerate() {
        if settings.basic() && name == "ResetState" {
            continue;
        }
        let has_size = settings.display_sizes() && matches!(name, "PushState" | "StartLink");
        let has_place = settings.call_location() && name == "PushState";
        let more = [(has_size, "Size:int"), (has_place, "Fname"), (has_place, "Lnumber:int")];
        out.line(None, format_args!("%EventDef Paje{name} {number}"));
        for field in fields.split(' ').chain(more.into_iter().filter(|(has, _)| *has).map(|(_, field)| field))
        {
            let (field, kind) = field.split_once(':').unwrap_or((field, "string"));
            let field = if settings.basic() { old_name(name, field) } else { field };
            out.line(None, format_args!("%       {field} {kind}"));
        }
        out.line(None, format_args!("%EndEventDef"));
    }
}

fn old_name<'a>(event: &str, field: &'a str) -> &'a str {
    match field {
        "Type" if event == "DefineEntityValue" => "EntityType",
        "Type" if event.starts_with("Define") => "ContainerType",
        "StartContainerType" => "SourceContainerType",
        "EndContainerType" => "DestContainerType",
        "StartContainer" => "SourceContainer",
        "EndContainer" => "DestContainer",
        _ => field,
    }
}

const GREY: &str = "0.5 0.5 0.5";

/// A call takes the colour of the first word here that its name contains.
const COLOURS: [(&str, &str); 30] = [
    ("computing", "0 1 1"),
    ("sleeping", "0 0.5 0.5"),
    ("sendrecv", "0 1 1"),
    ("irecv", "1 0.52 0.52"),
    ("recv", "1 0 0"),
    ("isend", "0.52 0.52 1"),
    ("send", "0 0 1"),
    ("waitall", "0.78 0.78 0"),
    ("waitany", "0.78 0.78 0.58"),
    ("wait", "1 1 0"),
    ("test", "0.52 0.52 0"),
    ("barrier", "0 0.39 0.78"),
    ("bcast", "0 0.78 0.39"),
    ("allreduce", "1 0 1"),
    ("reduce", "0 1 0"),
    ("allgather", "1 0 0"),
    ("gather", "1 1 0"),
    ("alltoall", "0.52 0 1"),
    ("scatter", "1 0.74 0.54"),
    ("scan", "1 0.58 0.23"),
    ("start", GREY),
    ("put", "0.3 1 0"),
    ("accumulate", GREY),
    ("fetch_and_op", GREY),
    ("compare_and_swap", GREY),
    ("win_fence", GREY),
    ("win_post", GREY),
    ("win_complete", GREY),
    ("lock", GREY),
    ("win_flush", GREY),
];

pub(super) const LIFECYCLE_COLOUR: &str = "0 1 0";

/// `None` for a call that is no state: one that only builds, frees, probes or asks.
pub(super) fn colour(call: &str) -> Option<&'static str> {
    let call = call.to_ascii_lowercase();
    let name = call.trim_start_matches("mpi_");
    let is_local = ["type_", "comm_", "reduce_local", "test_cancelled", "grequest"]
        .iter()
        .any(|start| name.starts_with(start));
    match name {
        _ if is_local || name.ends_with("_init") => None,
        "get" | "rget" => Some(GREY),
        _ => COLOURS.iter().find(|(word, _)| name.contains(word)).map(|(_, colour)| *colour),
    }
}
