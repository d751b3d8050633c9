// The report's data, as script_data.py writes it. A class is known by its row in the report.
export const data = JSON.parse(document.getElementById("data").textContent);
