"""Connects a new Superset to Thaw through its REST API, and prints what it gives for each chart on standard input."""
import json
import sys

from flask_migrate import upgrade
from superset.app import create_app

given = json.load(sys.stdin)
app = create_app()
with app.app_context():
    from superset import appbuilder, security_manager

    upgrade()
    appbuilder.add_permissions(update_perms=True)
    security_manager.sync_role_definitions()
    security_manager.add_user("admin", "A", "Dmin", "admin@example.invalid", security_manager.find_role("Admin"), "admin")

client = app.test_client()
headers = {}


def call(method, path, body=None):
    response = client.open(f"/api/v1/{path}", method=method, json=body, headers=headers)
    if response.status_code >= 300:
        raise RuntimeError(f"{path}: {response.status_code} {response.text}")
    return response.json


login = call("POST", "security/login", {"username": "admin", "password": "admin", "provider": "db"})
headers["Authorization"] = f"Bearer {login['access_token']}"

connection = {"database_name": "Thaw", "sqlalchemy_uri": given["uri"]}
call("POST", "database/test_connection/", connection)
database = call("POST", "database/", connection)["id"]
datasets = {
    name: call("POST", "dataset/", {"database": database, "schema": "druid", "table_name": name, **fields})["id"]
    for name, fields in given["datasets"].items()
}


def rows_of(dataset, query):
    context = {"datasource": {"id": datasets[dataset], "type": "table"}, "queries": [query], "force": True}
    try:
        [result] = call("POST", "chart/data", context)["result"]
    except RuntimeError as error:
        return str(error)
    return [[row[name] for name in result["colnames"]] for row in result["data"]]


answers = {
    "tables": [table["value"] for table in call("GET", f"database/{database}/tables/?q=(schema_name:druid)")["result"]],
    "sqlLab": call("POST", "sqllab/execute/", {"database_id": database, "sql": given["sqlLab"]})["data"],
    "charts": [rows_of(chart["dataset"], chart["query"]) for chart in given["charts"]],
}
with open(sys.argv[1], "w", encoding="utf-8") as file:
    json.dump(answers, file)
