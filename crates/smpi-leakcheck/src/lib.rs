//! Checks, findings and reports.
