"""--entity: adding each record's past to it, and keeping the tables alike in every process."""
