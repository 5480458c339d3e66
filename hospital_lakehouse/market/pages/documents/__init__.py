"""What can be sent to a client: the report and a comparison, as pages and as a workbook."""
