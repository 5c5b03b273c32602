"""Several systems side by side: trained, scored and compared from one short file."""
