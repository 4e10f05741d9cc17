"""Earthdata Login, the CMR catalogue and a Hyrax OPeNDAP server, behind one address."""

import base64
import ipaddress
import re
import ssl
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import xarray as xr
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from providers.servers import weather
from providers.servers.loopback import Reply, Server, as_json

USER, PASSWORD, TOKEN = "someone", "made-up-password", "made-up.token.4412"
LAT, LON = np.linspace(-90, 90, 361), np.arange(576) * 0.625 - 180
LEVELS = np.fromstring(
    "1000 975 950 925 900 875 850 825 800 775 750 725 700 650 600 550 500 450 400 350 300 250 200 "
    "150 100 70 50 40 30 20 10 7 5 4 3 2 1 0.7 0.5 0.4 0.3 0.1",
    sep=" ",
)
PRODUCTS = {"M2T1NXSLV": "tavg1_2d_slv_Nx", "M2I6NPANA": "inst6_3d_ana_Np"}
HOURS = {"M2T1NXSLV": np.arange(24) + 0.5, "M2I6NPANA": np.arange(4) * 6}


def certificate(path):
    """Write a self-signed certificate for the loopback address, as earthaccess insists on TLS."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=loopback")
    period = (datetime(year, 1, 1, tzinfo=UTC) for year in (2000, 2100))
    address = x509.SubjectAlternativeName(
        [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *period)
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(signed.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


class Earthdata(Server):
    def __init__(self, tls):
        super().__init__(tls)
        self.approved, self.latest = True, pd.Timestamp("2100-01-01")

    def respond(self, call):
        credentials = call.headers.get("Authorization")
        if call.path == "/api/users/find_or_create_token":
            if credentials != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
                return as_json({"error": "invalid_credentials"}, 401)
            return as_json({"access_token": TOKEN, "expiration_date": "01/01/2100"})
        if credentials != f"Bearer {TOKEN}":
            return as_json({"errors": [f"Token [{credentials}] does not exist"]}, 401)
        if call.path == "/search/granules.umm_json":
            return self.search(call.query)
        if not self.approved:
            return as_json({"error_description": "EULA Acceptance Failure"}, 403)
        return self.subset(call.path, call.query["dap4.ce"])

    def search(self, query):
        first, last = (stamp[:10] for stamp in query["temporal[]"].split(","))
        collection, items = query["short_name"], []
        # A file that ends on the stroke of midnight is found by a search for the next day too.
        days = pd.date_range(pd.Timestamp(first) - pd.Timedelta(days=1), last)
        for day in days[days <= self.latest]:
            for stream in (401, 400) if f"{day:%Y-%m}" == "2020-09" else (400,):
                file = f"MERRA2_{stream}.{PRODUCTS[collection]}.{day:%Y%m%d}.nc4"
                url = f"{self.url}/granules/{collection}.{query['version']}%3A{file}"
                links = [
                    {"URL": f"{self.url}/data/{file}", "Type": "GET DATA"},
                    {"URL": url, "Type": "USE SERVICE API", "Subtype": "OPENDAP DATA"},
                ]
                items.append({"meta": {}, "umm": {"RelatedUrls": links}})
        return as_json({"hits": len(items), "items": items})

    def subset(self, path, constraint):
        collection, day = re.fullmatch(
            r"/granules/(\w+)\..*\.(\d{8})\.nc4\.dap\.nc4", path
        ).groups()
        times = pd.Timestamp(day) + pd.to_timedelta(HOURS[collection], "h")
        axes = {"time": times, "lev": LEVELS, "lat": LAT, "lon": LON}
        data = xr.Dataset()
        for clause in constraint.split(";"):
            name = re.match(r"/(\w+)", clause)[1]
            spans = re.findall(r"\[(\d+)(?::(\d+))?\]", clause)
            indices = [np.arange(int(first), int(last or first) + 1) for first, last in spans]
            if name in axes:
                data.coords[name] = axes[name][indices[0]] if indices else axes[name]
                continue
            dims = list(axes) if name == "H" else ["time", "lat", "lon"]
            at = {dim: axes[dim][index] for dim, index in zip(dims, indices, strict=True)}
            truth, factor, units = {"T2M": ("t2m", 1, "K"), "SLP": ("msl", 1, "Pa")}.get(name) or (
                f"z{name[1:] or int(at['lev'][0])}",
                1 / weather.GRAVITY,
                "m",
            )
            values = weather.hourly(truth, at["time"], at["lat"], at["lon"]).to_numpy() * factor
            shaped = values.reshape([len(each) for each in at.values()]).astype("float32")
            data[name] = (dims, shaped, {"units": units})
        if "lev" in data:
            data["lev"].attrs = {"units": "hPa", "positive": "down"}
        return Reply(weather.netcdf(data), headers={"Content-Type": "application/x-netcdf"})
